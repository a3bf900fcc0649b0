package sentinel

import (
	"testing"

	"github.com/sluice-gateway/sluice/internal/rules"
)

func TestTableSaysWhichKindsAreWritten(t *testing.T) {
	for _, kind := range rules.Kinds {
		stated := kind.Spec().Export == rules.Written
		placed := Target{}.ListOf(rules.New(kind)) != ""
		if stated != placed {
			t.Errorf("%s: its spec says Written: %t, but exporter.place has a case for it: %t", kind, stated, placed)
		}
	}
}

// restate changes one statement of the table for the length of a test.
func restate(t *testing.T, statement *rules.Export, to rules.Export) {
	was := *statement
	*statement = to
	t.Cleanup(func() { *statement = was })
}

func TestExportActsOnWhatTheTableStates(t *testing.T) {
	limit := rules.KindLimit.Spec()
	set := setOf(t, rules.KindLimit, "resource: r, threshold: 5, algorithm: fixed-window, refusal: {status: 503, body: busy}")
	set.Settings.OriginHeader = "X-Caller"
	const own = `rule "n": refusal: Sentinel sends the app's own refusal`
	algorithms, originHeader := limit.Field("algorithm").Choices, rules.KindSettings.Spec().Field("originHeader")
	for name, c := range map[string]struct {
		statement             *rules.Export
		to                    rules.Export
		notes, leftOut, fault string
	}{
		"a field that is not set": {&limit.Field("chain").Export, rules.Refused("no"), own, "", ""},
		"a noted field":           {&limit.Field("threshold").Export, rules.Noted("5% off"), `rule "n": threshold: 5% off` + "\n" + own, "", ""},
		"a refused field":         {&limit.Field("refusal.body").Export, rules.Refused("no"), "", "", `rule "n": refusal: no`},
		"another choice":          {&algorithms[2].Export, rules.Refused("no"), own, "", ""},
		"a refused choice":        {&algorithms[1].Export, rules.Refused("no"), "", "", `rule "n": algorithm: no`},
		"a noted kind":            {&limit.Export, rules.Noted("no"), "", `rule "n": no`, ""},
		"a refused kind":          {&limit.Export, rules.Refused("no"), "", "", `rule "n": no`},
		"a noted setting":         {&originHeader.Export, rules.Noted("no"), `rule "settings": originHeader: no` + "\n" + own, "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			restate(t, c.statement, c.to)
			got, err := new(Target).ExportType(Flow, set)
			fault := ""
			if err != nil {
				fault = err.Error()
			}
			if rules.Problems(got.Notes).Error() != c.notes || rules.Problems(got.LeftOut).Error() != c.leftOut || fault != c.fault {
				t.Errorf("notes %v, left out %v, error %v", got.Notes, got.LeftOut, err)
			}
			isWritten := string(got.JSON[Flow]) != "[]\n"
			if isWritten != (c.leftOut == "" && c.fault == "") {
				t.Errorf("exported %s", got.JSON[Flow])
			}
		})
	}
}
