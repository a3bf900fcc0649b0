package locale

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// spoken are the folders whose messages can reach a page.
var spoken = []string{
	"ui", "web", "internal/fault", "internal/rules", "internal/console/alert", "internal/console/auth", "internal/console/control",
	"internal/console/denylist", "internal/console/insight", "internal/console/traffic", "internal/console/tuning",
	"internal/console/uplink", "internal/console/delivery", "internal/console/autorollback",
}

func parseSources(t *testing.T, folders ...string) (files []*ast.File) {
	t.Helper()
	for _, folder := range folders {
		root := filepath.Join("../..", folder)
		err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
				return err
			}
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
			files = append(files, file)
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return files
}

func inspect[N ast.Node](files []*ast.File, visit func(N)) {
	for _, file := range files {
		for node := range ast.Preorder(file) {
			if n, ok := node.(N); ok {
				visit(n)
			}
		}
	}
}

func literal(e ast.Expr) string {
	switch e := e.(type) {
	case *ast.BasicLit:
		text, _ := strconv.Unquote(e.Value)
		return text
	case *ast.BinaryExpr:
		if left, right := literal(e.X), literal(e.Y); left != "" && right != "" {
			return left + right
		}
	}
	return ""
}

// asFormat is how a message with no arguments stands in a catalogue; see rules.Problem.Stating.
func asFormat(message string) string { return strings.ReplaceAll(message, "%", "%%") }

// parameters gives, by the name of each function, the positions of its parameters of that name.
func parameters(files []*ast.File, wanted string) map[string][]int {
	positions := map[string][]int{}
	inspect(files, func(f *ast.FuncDecl) {
		i := 0
		for _, param := range f.Type.Params.List {
			for _, name := range param.Names {
				if name.Name == wanted {
					positions[f.Name.Name] = append(positions[f.Name.Name], i)
				}
				i++
			}
		}
	})
	return positions
}

// messages finds each literal that is given as a format or a message to one of our functions, that is
// a constant of either name, or that labels a field of a form.
func messages(files []*ast.File) map[string]bool {
	positions, stated := parameters(files, "format"), parameters(files, "message")
	positions["word"], positions["plural"] = []int{1}, []int{2, 3}
	found := map[string]bool{}
	inspect(files, func(call *ast.CallExpr) {
		name, _ := call.Fun.(*ast.Ident)
		if selector, ok := call.Fun.(*ast.SelectorExpr); ok {
			if owner, _ := selector.X.(*ast.Ident); owner == nil || owner.Name != "fmt" && owner.Name != "errors" {
				name = selector.Sel
			}
		}
		if name == nil {
			return
		}
		// Functions of one name may differ; a field's name has no space.
		for _, i := range positions[name.Name] {
			if i < len(call.Args) && (call.Fun == name && len(name.Name) <= len("plural") && name.Name != "fail" || strings.Contains(literal(call.Args[i]), " ")) {
				found[literal(call.Args[i])] = true
			}
		}
		for _, i := range stated[name.Name] {
			if i < len(call.Args) && strings.Contains(literal(call.Args[i]), " ") {
				found[asFormat(literal(call.Args[i]))] = true
			}
		}
	})
	inspect(files, func(spec *ast.ValueSpec) {
		if len(spec.Values) == 1 && slices.Contains([]string{"format", "message"}, spec.Names[0].Name) {
			found[literal(spec.Values[0])] = true
		}
	})
	inspect(files, func(pair *ast.KeyValueExpr) {
		if key, _ := pair.Key.(*ast.Ident); key != nil && slices.Contains([]string{"title", "label", "help"}, key.Name) {
			found[literal(pair.Value)] = true
		}
	})
	maps.DeleteFunc(found, func(message string, _ bool) bool { return !letter.MatchString(verb.ReplaceAllString(message, "")) })
	return found
}

// verb matches a verb of a format, with its argument's number and its letter.
var verb = regexp.MustCompile(`%(?:%|[.\d]*(?:\[(\d)\])?([a-z]))`)

var letter = regexp.MustCompile(`[A-Za-z]`)

// verbs gives the verb of each argument of a format.
func verbs(format string) map[int]string {
	all, argument := map[int]string{}, 0
	for _, match := range verb.FindAllStringSubmatch(format, -1) {
		if match[0] == "%%" {
			continue
		}
		if argument++; match[1] != "" {
			argument, _ = strconv.Atoi(match[1])
		}
		all[argument] = match[2]
	}
	return all
}

func TestEveryMessageHasChinese(t *testing.T) {
	found := messages(parseSources(t, spoken...))
	if !found["Log in"] || !found["wrong name or password"] {
		t.Fatal("the scan missed messages that exist")
	}
	for _, message := range slices.Sorted(maps.Keys(found)) {
		if _, ok := chinese()[message]; !ok {
			t.Errorf("missing: %q", message)
		}
	}
}

func TestChineseKeepsArgumentsAndHasNothingLeftOver(t *testing.T) {
	used := map[string]bool{}
	inspect(parseSources(t, "ui", "web", "internal"), func(e ast.Expr) { used[literal(e)], used[asFormat(literal(e))] = true, true })
	for english, translated := range chinese() {
		if !used[english] {
			t.Errorf("no code says %q", english)
		}
		if translated == "" || !maps.Equal(verbs(english), verbs(translated)) {
			t.Errorf("%q does not take the arguments of %q", translated, english)
		}
	}
}

func TestMatch(t *testing.T) {
	for _, c := range []struct {
		chosen, accepted string
		want             Language
	}{
		{"", "", English},
		{"", "zh-CN,zh;q=0.9,en;q=0.8", Chinese},
		{"", "en-GB,zh;q=0.5", English},
		{"", "de,zh-TW;q=0.7,en;q=0.3", Chinese},
		{"en", "zh-CN", English},
		{"zh-Hans", "", Chinese},
		{"", "no such;;thing", English},
	} {
		if got := Match(c.chosen, c.accepted); got != c.want {
			t.Errorf("Match(%q, %q) = %s, want %s", c.chosen, c.accepted, got, c.want)
		}
	}
}
