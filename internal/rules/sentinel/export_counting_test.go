package sentinel

import (
	"slices"
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/internal/rules"
)

const perUser = "resource: r, key: 'arg:0', threshold: 5, algorithm: fixed-window, "

func TestWhatJavaWouldCountOtherwiseIsNotExported(t *testing.T) {
	for fields, want := range map[string]string{
		"window: month":             "follows the calendar",
		"countWhen: {status: 401}":  "whatever its answer",
		"costFrom: 'header:X-Cost'": "what an answer says",
	} {
		got, err := new(Target).ExportType(ParamFlow, setOf(t, rules.KindLimit, perUser+fields))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(string(got.JSON[ParamFlow]), `"r"`) {
			t.Errorf("%s: exported %s, with the error %v", fields, got.JSON[ParamFlow], err)
		}
	}
}

func TestABanAndAZoneAreLeftOutWithANote(t *testing.T) {
	got, err := new(Target).ExportType(ParamFlow, setOf(t, rules.KindLimit, perUser+"banFor: 1m, timeZone: Asia/Shanghai"))
	for _, field := range []string{"banFor", "timeZone"} {
		if err != nil || !slices.ContainsFunc(got.Notes, func(p rules.Problem) bool { return p.Field == field }) {
			t.Errorf("%s: the notes are %v, %v", field, got.Notes, err)
		}
	}
}
