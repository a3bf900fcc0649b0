package rules_test

// These tests read the program's source, to find what the table promises and no code does.

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"

	"github.com/sluice-gateway/sluice/internal/rules"
)

// fieldsRead finds each field of the model, as "Limit.Window", that is selected in
// those files of the packages whose names start with one of the prefixes.
func fieldsRead(t *testing.T, filePrefixes []string, patterns ...string) map[string]bool {
	t.Helper()
	loaded, err := packages.Load(&packages.Config{Mode: packages.LoadSyntax, Dir: "../.."}, patterns...)
	if err != nil {
		t.Fatal(err)
	}
	if packages.PrintErrors(loaded) > 0 {
		t.Fatalf("%v do not compile", patterns)
	}
	read := map[string]bool{}
	for _, p := range loaded {
		for expr, selection := range p.TypesInfo.Selections {
			file := filepath.Base(p.Fset.Position(expr.Pos()).Filename)
			isAsked := slices.ContainsFunc(filePrefixes, func(prefix string) bool { return strings.HasPrefix(file, prefix) })
			if isAsked && selection.Kind() == types.FieldVal {
				markPath(read, selection)
			}
		}
	}
	return read
}

// markPath marks a selected field, and the embedded ones that lead to it.
func markPath(read map[string]bool, selection *types.Selection) {
	model := reflect.TypeFor[rules.Set]().PkgPath()
	owner := selection.Recv()
	for _, i := range selection.Index() {
		if pointer, ok := owner.Underlying().(*types.Pointer); ok {
			owner = pointer.Elem()
		}
		field := owner.Underlying().(*types.Struct).Field(i)
		if name, ours := strings.CutPrefix(owner.String(), model+"."); ours {
			read[name+"."+field.Name()] = true
		}
		owner = field.Type()
	}
}

// firstUnread returns the first Go field on the way to a dotted path that is not read, or "".
// A Filter counts as one value, as it may be compared whole.
func firstUnread(read map[string]bool, owner reflect.Type, path string) string {
	for name := range strings.SplitSeq(path, ".") {
		if owner == reflect.TypeFor[rules.Filter]() {
			break
		}
		fields := reflect.VisibleFields(owner)
		field := fields[slices.IndexFunc(fields, func(f reflect.StructField) bool { return jsonName(f) == name })]
		if len(field.Index) > 1 {
			owner = owner.Field(field.Index[0]).Type // Meta
		}
		if goName := owner.Name() + "." + field.Name; !read[goName] {
			return goName
		}
		owner = field.Type
	}
	return ""
}

// A field that nothing enforces would look like a protection and be none.
func TestTableIsEnforced(t *testing.T) {
	read := fieldsRead(t, []string{""}, "./internal/engine", "./internal/request", "./internal/agent/gateway", "./internal/agent/decide")
	for _, spec := range specs() {
		if unread := firstUnread(read, reflect.TypeFor[rules.Set](), spec.Section); unread != "" {
			t.Errorf("neither the engine nor the gateway reads %s", unread)
			continue
		}
		for _, f := range spec.Fields {
			if unread := firstUnread(read, spec.Type, f.Path); unread != "" && !f.Unenforced {
				t.Errorf("%s %s: neither the engine nor the gateway reads %s", spec.Kind, f.Path, unread)
			}
		}
	}
}

// checkPromise fails for each field that makes the promise and is not read. Every mode is read through rules.ModeOf.
func checkPromise(t *testing.T, read map[string]bool, complaint string, promises func(*rules.KindSpec, rules.Choice) bool) {
	t.Helper()
	for _, spec := range specs() {
		for _, f := range spec.Fields {
			promised := slices.ContainsFunc(statements(f), func(s rules.Choice) bool { return promises(spec, s) })
			if unread := firstUnread(read, spec.Type, f.Path); promised && unread != "" && f.Path != "mode" {
				t.Errorf("%s %s: %s %s", spec.Kind, f.Path, complaint, unread)
			}
		}
	}
}

func TestTableIsExportedAsStated(t *testing.T) {
	read := fieldsRead(t, []string{"export"}, "./internal/rules/sentinel")
	checkPromise(t, read, "is stated as Written, but no sentinel/export*.go reads", func(spec *rules.KindSpec, s rules.Choice) bool {
		return spec.Export == rules.Written && s.Export == rules.Written
	})
}

func TestTableIsModelledAsStated(t *testing.T) {
	read := fieldsRead(t, []string{"forecast", "meter"}, "./internal/console/tuning")
	checkPromise(t, read, "is stated as Modelled, but no tuning/{forecast,meter}*.go reads", func(_ *rules.KindSpec, s rules.Choice) bool {
		return s.Preview == rules.Modelled
	})
}

// A switch that tells kinds apart, and has no default, would pass over a new kind in silence.
func TestTableIsCoveredByEachTypeSwitch(t *testing.T) {
	var all []string
	for _, kind := range rules.Kinds {
		all = append(all, kind.Spec().Type.Name())
	}
	checked := 0
	positions := token.NewFileSet()
	for _, file := range parseProgram(t, positions) {
		for node := range ast.Preorder(file) {
			statement, ok := node.(*ast.TypeSwitchStmt)
			if !ok {
				continue
			}
			named, hasDefault := casesOf(statement, file.Name.Name == "rules")
			missing := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return slices.Contains(named, name) })
			if hasDefault || len(all)-len(missing) < 2 {
				continue
			}
			checked++
			if len(missing) > 0 {
				t.Errorf("%s: the switch lacks %v", positions.Position(statement.Pos()), missing)
			}
		}
	}
	if checked == 0 {
		t.Error("the scan missed switches that exist")
	}
}

func parseProgram(t *testing.T, positions *token.FileSet) (files []*ast.File) {
	t.Helper()
	for _, root := range []string{"cmd", "guard", "internal", "ui", "web"} {
		err := filepath.WalkDir("../../"+root, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
				return err
			}
			file, err := parser.ParseFile(positions, path, nil, parser.SkipObjectResolution)
			files = append(files, file)
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return files
}

// casesOf lists the model's types that a switch names.
func casesOf(statement *ast.TypeSwitchStmt, inModel bool) (named []string, hasDefault bool) {
	prefix := "*rules."
	if inModel {
		prefix = "*"
	}
	for _, clause := range statement.Body.List {
		cases := clause.(*ast.CaseClause).List
		hasDefault = hasDefault || cases == nil
		for _, c := range cases {
			if name, ok := strings.CutPrefix(types.ExprString(c), prefix); ok {
				named = append(named, name)
			}
		}
	}
	return named, hasDefault
}
