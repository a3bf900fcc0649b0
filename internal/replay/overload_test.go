package replay

import (
	"strings"
	"testing"
)

func TestAnAdaptiveLimitSparesAHealthyLogAndSaysWhatItCannotKnow(t *testing.T) {
	const file = shopRoute + `limits: [{name: room, desc: x, resource: shop, algorithm: adaptive, fairBy: ["header:X-User-Id", ip]}]`
	result := mustPlay(t, file, strings.Join(steady(own, 10, 50, 200), ""))
	if result.Pass != 500 {
		t.Errorf("%d of 500 passed", result.Pass)
	}
	notes := result.Notes.Error()
	if len(result.Notes) != 2 || !strings.Contains(notes, "only a rough guide") || !strings.Contains(notes, "no header:X-User-Id") {
		t.Errorf("the notes are: %s", notes)
	}
}
