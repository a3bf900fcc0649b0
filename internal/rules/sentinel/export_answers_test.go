package sentinel

import (
	"testing"

	"github.com/sluice-gateway/sluice/internal/rules"
)

func TestARefusalThatOnlySetsHeadersIsNoted(t *testing.T) {
	exported, err := new(Target).ExportType(Flow, setOf(t, rules.KindLimit, "resource: r, threshold: 5, refusal: {headers: {Cache-Control: no-store}}"))
	if err != nil || len(exported.Notes) != 1 || exported.Notes[0].Field != "refusal" {
		t.Errorf("got %v, %v", exported.Notes, err)
	}
}
