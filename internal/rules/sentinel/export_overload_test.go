package sentinel

import (
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/internal/rules"
)

// Written out, an adaptive limit's threshold of 0 would have Sentinel refuse everything.
func TestAnAdaptiveLimitIsNeverExported(t *testing.T) {
	for _, fields := range []string{"resource: r", `resource: "*"`, "resource: r, threshold: 5"} {
		got, err := ExportAll(setOf(t, rules.KindLimit, "algorithm: adaptive, "+fields), false)
		if err == nil || !strings.Contains(err.Error(), "finds its own threshold") {
			t.Errorf("%s: the error is %v", fields, err)
		}
		for typ, list := range got.JSON {
			if string(list) != "[]\n" {
				t.Errorf("%s: exported as %s: %s", fields, typ, list)
			}
		}
	}
}

func TestFairByIsLeftOutWithANote(t *testing.T) {
	got, err := new(Target).ExportType(Flow, setOf(t, rules.KindLimit, "resource: r, threshold: 5, fairBy: ip"))
	if err != nil || len(got.Notes) != 1 || got.Notes[0].Field != "fairBy" || !strings.Contains(string(got.JSON[Flow]), `"r"`) {
		t.Errorf("exported %s with %v, %v", got.JSON[Flow], got.Notes, err)
	}
}
