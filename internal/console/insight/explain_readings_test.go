package insight

import (
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/rules"
)

func TestATrialReadsHeadersAsAGatewayDoes(t *testing.T) {
	set, err := rules.Parse([]byte(`access: [{name: ban, desc: d, resource: "*", key: "header:X-User", deny: bot}]`))
	if err != nil {
		t.Fatal(err)
	}
	e, err := new(explainer).compiled(set)
	if err != nil {
		t.Fatal(err)
	}
	for headers, want := range map[string]string{"X-User: ann": "", "X-User: ann\nx-user: bot": "ban", "X_User: bot": "ban"} {
		probe := record.Probe{URL: "/"}
		probe.SetHeaders(strings.Split(headers, "\n"))
		entry, err := entryOf(probe)
		if err != nil {
			t.Fatal(err)
		}
		if got := e.Explain(entry, engine.Now()).RefusedBy; got != want {
			t.Errorf("%q is refused by %q, want %q", headers, got, want)
		}
	}
}
