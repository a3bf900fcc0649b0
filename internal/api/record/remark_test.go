package record

import (
	"fmt"
	"strings"
	"testing"
)

func TestEachSentenceUsesAllItsArgumentsInBothLanguages(t *testing.T) {
	for code, w := range wordings {
		var args []any
		for i := range strings.Count(w.english, "%") {
			args = append(args, fmt.Sprintf("<%d>", i))
		}
		remark := Say(code, args...)
		for _, text := range []string{remark.English(), remark.Chinese()} {
			if strings.Contains(text, "%!") || strings.Count(text, "<") != len(args) || text == "" {
				t.Errorf("%s gives %q", code, text)
			}
		}
	}
}
