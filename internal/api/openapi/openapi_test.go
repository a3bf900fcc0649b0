package openapi

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/schema"
)

func load(t *testing.T) *openapi3.T {
	t.Helper()
	document, err := openapi3.NewLoader().LoadFromData(Document())
	if err != nil {
		t.Fatal(err)
	}
	return document
}

// This also holds each path's parameters to those that its call declares, and the calls' IDs apart.
func TestTheDocumentIsValid(t *testing.T) {
	if err := load(t).Validate(t.Context()); err != nil {
		t.Error(err)
	}
}

func TestARuleHasItsFullSchema(t *testing.T) {
	schemas := load(t).Components.Schemas
	sent := schemas["RulesEdit"].Value.Properties["rules"].Value.AnyOf[0].Value
	answered := schemas["Rules"].Value.Properties["rules"].Value
	for _, set := range []*openapi3.Schema{sent, answered} {
		for _, kind := range rules.Kinds {
			rule := set.Properties[kind.Spec().Section].Value.Items.Value
			for _, field := range kind.Spec().Fields {
				if name, _, _ := strings.Cut(field.Path, "."); rule.Properties[name] == nil {
					t.Errorf("%s lacks %s", schema.NameOf(kind), name)
				}
			}
		}
	}
}

func TestNotesAreOfFieldsThatExist(t *testing.T) {
	for typ, fields := range notes {
		for name, note := range fields {
			if !strings.Contains(string(Document()), note) {
				t.Errorf("the note on %s %s is not in the document", typ, name)
			}
		}
	}
}

func TestChoicesHaveEveryConstant(t *testing.T) {
	for typ, listed := range choices {
		if declared := constantsOf(t, typ); declared != len(listed) {
			t.Errorf("%s has %d constants, and choices lists %d", typ, declared, len(listed))
		}
	}
}

func constantsOf(t *testing.T, typ reflect.Type) (count int) {
	t.Helper()
	_, folder, _ := strings.Cut(typ.PkgPath(), "/internal/")
	names, _ := filepath.Glob(filepath.Join("../..", folder, "*.go"))
	for _, name := range names {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			if spec, ok := node.(*ast.ValueSpec); ok && len(spec.Values) > 0 {
				if of, ok := spec.Type.(*ast.Ident); ok && of.Name == typ.Name() {
					count += len(spec.Names)
				}
			}
		}
	}
	return count
}
