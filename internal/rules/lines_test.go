package rules

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
)

const soundFile = `# The shop
routes:
  - name: orders
    desc: Order service
    match:
      paths:
        - /order/{id}
      methods: [GET, POST]
      headers: {X-Env: prod}
    upstreams: [http://127.0.0.1:9001]
    requestHeaders:
      set:
        X-A: "1"
        X-B: "2"

  # Everything else
  - name: rest
    desc: The storefront
    match: {paths: [/**]}
    upstreams: [http://127.0.0.1:9002]
limits:
  - name: total
    desc: What the database takes
    resource: orders
    threshold: 100
  - name: per-user
    desc: One account
    resource: orders
    key: [ip]
    threshold: 5
`

func firstProblem(text string) (Problem, bool) {
	_, err := Parse([]byte(text))
	problems, ok := errors.AsType[Problems](err)
	if !ok {
		return Problem{}, false
	}
	return problems[0], true
}

func TestASlipIsReportedAtItsLine(t *testing.T) {
	replace := func(old, with string) func(string) string {
		return func(line string) string { return strings.Replace(line, old, with, 1) }
	}
	lines := strings.Split(soundFile, "\n")
	for name, slip := range map[string]func(string) string{
		"a space too few":  func(line string) string { return strings.TrimPrefix(line, " ") },
		"a space too many": func(line string) string { return " " + line },
		"a tab":            replace("    ", "\t"),
		"no closing ]":     replace("]", ""),
		"no closing }":     replace("prod}", "prod"),
		"no closing quote": replace(`"2"`, `"2`),
		"no colon":         replace("resource:", "resource"),
		"no space":         replace("name: ", "name:"),
		"a no-break space": replace("desc: ", "desc:\u00a0"),
		"a wide colon":     replace("name: ", "name："),
		"a second colon":   replace("desc: ", "desc: see: "),
		"a bare star":      replace("resource: orders", "resource: *"),
		"an unknown alias": replace("resource: orders", "resource: *orders"),
	} {
		refused := 0
		for i := range lines {
			text := strings.Join(slices.Concat(lines[:i], []string{slip(lines[i])}, lines[i+1:]), "\n")
			for _, ending := range []string{"\n", "\r\n"} {
				p, ok := firstProblem(strings.ReplaceAll(text, "\n", ending))
				if !ok {
					continue
				}
				refused++
				if p.Line != i+1 {
					t.Errorf("%s in line %d: %s", name, i+1, p)
				}
			}
		}
		if refused == 0 {
			t.Errorf("%s was never refused", name)
		}
	}
}

func TestJSONMayHaveComments(t *testing.T) {
	const file = "%s\n{\n  // For the sale\n  \"limits\": [{\"name\": \"a\", /* why: */ \"desc\": \"see http://wiki/*x*/\",\n" +
		"    \"resource\": \"r\"%s\n    \"threshold\": 5}]\n}\n"
	want := mustParse(t, `limits: [{name: a, desc: "see http://wiki/*x*/", resource: r, threshold: 5}]`)
	for _, first := range []string{"", "// Note: the shop's rules", "/* Note: \"rules\" */", "# Note: rules"} {
		if got := mustParse(t, fmt.Sprintf(file, first, ",")); !reflect.DeepEqual(got, want) {
			t.Errorf("after %q: got %s", first, EncodeYAML(got))
		}
		p, _ := firstProblem(fmt.Sprintf(file, first, ""))
		if !strings.HasPrefix(p.String(), "line 6: not valid JSON") {
			t.Errorf("after %q, a missing comma gave: %s", first, p)
		}
	}
}
