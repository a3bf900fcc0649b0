package sentinel

import (
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/internal/rules"
)

// Written out, it would hold paying customers to the free threshold.
func TestALimitWithTiersIsNeverExported(t *testing.T) {
	_, err := ExportAll(setOf(t, rules.KindLimit, `resource: r, key: ["arg:0"], threshold: 5, tiers: {pro: 50}`), false)
	if err == nil || !strings.Contains(err.Error(), "Sentinel has no tiers") {
		t.Errorf("the error is %v", err)
	}
}
