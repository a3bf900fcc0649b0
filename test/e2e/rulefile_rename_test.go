package e2e

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/test/harness"
)

func TestARuleFileCanSayThatItsQuotaWasRenamed(t *testing.T) {
	t.Parallel()
	c := terminal{t, harness.StartConsole(t)}
	file := podRules(harness.StartUpstream(t, nil).URL, 5, "cluster")
	c.Publish("shop", file)
	onFile := func(text string) *harness.Gateway {
		return c.StartGateway("shop", "--rules", harness.WriteFile(t, "shop.yaml", text), "--shutdown-delay", "0s")
	}
	first := onFile(file)
	first.Statuses(3, "/")
	first.Stop()
	awaitUsed(c.Console, "shop", "", 3)

	guide, err := os.ReadFile("../../docs/guides/quotas.md")
	if err != nil {
		t.Fatal(err)
	}
	const note = `# identities in shop: {"plan": "monthly"}`
	wantText(t, string(guide), note)
	renamed := strings.Replace(file, "name: cap", "name: plan", 1) + "\n" + strings.Replace(note, "monthly", "cap", 1)
	if got := onFile(renamed).Statuses(5, "/"); got[http.StatusOK] != 2 {
		t.Errorf("with 2 left, a new instance on the renamed file gave %v", got)
	}
}
