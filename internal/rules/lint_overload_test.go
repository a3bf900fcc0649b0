package rules

import (
	"fmt"
	"strings"
	"testing"
)

func TestLintSaysThatTheTokenServerIgnoresFairBy(t *testing.T) {
	for fields, want := range map[string]bool{"flowId: 7, fairBy: [ip]": true, "fairBy: [ip]": false, "flowId: 7": false} {
		warnings := fmt.Sprint(Lint(validLimit(t, "threshold: 9, scope: cluster, "+fields)))
		if strings.Contains(warnings, "token server") != want {
			t.Errorf("%s: %s", fields, warnings)
		}
	}
}
