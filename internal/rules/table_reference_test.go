package rules_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	codeSpan = regexp.MustCompile("`[^`\n]+`")
	codeWord = regexp.MustCompile(`[\w-]+`)
)

// codeWords lists the words that a piece of Markdown has between backticks.
func codeWords(markdown string) []string {
	return codeWord.FindAllString(strings.Join(codeSpan.FindAllString(markdown, -1), " "), -1)
}

func TestTableIsInTheReference(t *testing.T) {
	const page = "docs/reference/rules.md"
	content, err := os.ReadFile("../../" + page)
	if err != nil {
		t.Fatal(err)
	}
	anywhere := codeWords(string(content))
	describedOnce := []string{"name", "desc", "mode", "resource", "regex"} // for all kinds that have them
	for _, spec := range specs() {
		_, rest, found := strings.Cut(string(content), "\n## "+spec.Section+"\n")
		if !found {
			t.Errorf("%s lacks the heading ## %s", page, spec.Section)
			continue
		}
		section, _, _ := strings.Cut(rest, "\n## ")
		for _, f := range spec.Fields {
			names := strings.Split(f.Path, ".")
			if !slices.Contains(codeWords(section), names[0]) && !slices.Contains(describedOnce, names[0]) {
				t.Errorf("%s lacks `%s` under ## %s", page, names[0], spec.Section)
				continue
			}
			for _, word := range slices.Concat(names, f.Words()) {
				if !slices.Contains(anywhere, word) {
					t.Errorf("%s lacks `%s`, of %s %s", page, word, spec.Kind, f.Path)
				}
			}
		}
	}
}
