package store

import (
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const apiPackages = "github.com/sluice-gateway/sluice/internal/api"

// slips has each way in which an API type can reach JSON, one to a line. It shows that the check finds them.
const slips = `package store
import ("encoding/json"; "github.com/jackc/pgx/v5"; "` + apiPackages + `/record")
func slip(b *pgx.Batch, p *Plan, e record.AuditEntry) {
	b.Queue("", p.Guard)
	json.Marshal(p)
	_ = []any{&e.Remark}
	_ = pgx.NamedArgs{"steps": p.Steps}
	_ = append([]any{}, map[string]record.Alert{})
	_ = itself[record.Plan]
}`

const slipCount = 6

// pgx and encoding/json take values as any, and turn a struct into JSON or back. So no struct of the API may become an any here.
func TestNoTypeOfTheAPIIsStoredAsJSON(t *testing.T) {
	fset, files, info := typeCheck(t)
	found := 0
	check := func(at ast.Node, given, as types.Type) {
		target, ok := as.Underlying().(*types.Interface)
		if !ok || !target.Empty() || !holdsAPIStruct(given, map[types.Type]bool{}) {
			return
		}
		if position := fset.Position(at.Pos()); position.Filename != "slips" {
			t.Errorf("%s: %s is a type of the API; give it a stored form, as in stored.go", position, given)
			return
		}
		found++
	}
	for _, file := range files {
		for node := range ast.Preorder(file) {
			switch node := node.(type) {
			case *ast.CallExpr:
				signature, ok := info.TypeOf(node.Fun).(*types.Signature)
				if ok && types.ExprString(node.Fun) != "reflect.DeepEqual" {
					for i, arg := range node.Args {
						check(arg, info.TypeOf(arg), parameter(signature, i))
					}
				}
			case *ast.CompositeLit:
				if list, ok := info.TypeOf(node).Underlying().(interface{ Elem() types.Type }); ok {
					for _, item := range node.Elts {
						if pair, ok := item.(*ast.KeyValueExpr); ok {
							item = pair.Value
						}
						check(item, info.TypeOf(item), list.Elem())
					}
				}
			case *ast.Ident:
				if instance, ok := info.Instances[node]; ok && node.Name == "itself" {
					check(node, instance.TypeArgs.At(0), types.NewInterfaceType(nil, nil))
				}
			}
		}
	}
	if found != slipCount {
		t.Errorf("found %d of the %d planted slips", found, slipCount)
	}
}

func parameter(signature *types.Signature, i int) types.Type {
	last := signature.Params().Len() - 1
	declared := signature.Params().At(min(i, last)).Type()
	if list, ok := declared.(*types.Slice); ok && signature.Variadic() && i >= last {
		return list.Elem()
	}
	return declared
}

func holdsAPIStruct(t types.Type, seen map[types.Type]bool) bool {
	if seen[t] {
		return false
	}
	seen[t] = true
	switch under := t.Underlying().(type) {
	case *types.Struct:
		if named, ok := types.Unalias(t).(*types.Named); ok && strings.HasPrefix(named.Obj().Pkg().Path(), apiPackages) {
			return true
		}
		for field := range under.Fields() {
			if (field.Exported() || field.Embedded()) && holdsAPIStruct(field.Type(), seen) {
				return true
			}
		}
	case interface{ Elem() types.Type }: // a pointer, a list or a map
		return holdsAPIStruct(under.Elem(), seen)
	}
	return false
}

// typeCheck reads this package without its tests, and with slips.
func typeCheck(t *testing.T) (*token.FileSet, []*ast.File, *types.Info) {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	listed, err := exec.Command("go", "list", "-deps", "-export", "-f", "{{.ImportPath}} {{.Export}}").Output()
	must(err)
	compiled := map[string]string{}
	for line := range strings.Lines(string(listed)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		compiled[path] = file
	}

	fset := token.NewFileSet()
	planted, err := parser.ParseFile(fset, "slips", slips, 0)
	must(err)
	files := []*ast.File{planted}
	names, err := filepath.Glob("*.go")
	must(err)
	for _, name := range names {
		if !strings.HasSuffix(name, "_test.go") {
			file, err := parser.ParseFile(fset, name, nil, 0)
			must(err)
			files = append(files, file)
		}
	}

	open := func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) }
	config := types.Config{Importer: importer.ForCompiler(fset, "gc", open)}
	info := &types.Info{
		Types: map[ast.Expr]types.TypeAndValue{}, Uses: map[*ast.Ident]types.Object{}, Instances: map[*ast.Ident]types.Instance{},
	}
	_, err = config.Check("store", fset, files, info)
	must(err)
	return fset, files, info
}
