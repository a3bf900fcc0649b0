package e2e

import (
	"os"
	"testing"

	"github.com/sluice-gateway/sluice/test/harness"
)

func TestSchemaPrintsTheCommittedCopy(t *testing.T) {
	t.Parallel()
	want, err := os.ReadFile("../../docs/rules.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	got := harness.Run(t, "schema")
	if got.Code != 0 || got.Stdout != string(want) {
		t.Errorf("exit %d, with %d bytes that are not those of docs/rules.schema.json: %s", got.Code, len(got.Stdout), got.Stderr)
	}
}
