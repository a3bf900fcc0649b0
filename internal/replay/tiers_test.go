package replay

import (
	"strings"
	"testing"
)

func TestReplaySaysWhenItCannotKnowATier(t *testing.T) {
	for fields, want := range map[string]string{"": "has no tier table", `, tierBy: "header:X-Plan"`: "no header:X-Plan"} {
		file := shopRoute + `limits: [{name: plan, desc: x, resource: shop, key: ip, threshold: 0, tiers: {pro: 99}` + fields + `}]`
		result := mustPlay(t, file, strings.Join(steady(own, 1, 5, 200), ""))
		if result.Pass != 0 || !strings.Contains(result.Notes.Error(), want) {
			t.Errorf("%d passed, and the notes are: %s", result.Pass, result.Notes)
		}
	}
}
