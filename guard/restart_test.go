package guard_test

import (
	"context"
	"testing"

	"github.com/sluice-gateway/sluice/guard"
)

func TestAServiceKeepsWhatIsSpentThroughARestart(t *testing.T) {
	cfg := guard.Config{App: "order", RuleFile: "testdata/rules.yaml", DataDir: t.TempDir()}
	for run, wantPass := range []bool{true, false} {
		g, err := guard.New(cfg)
		if err != nil {
			t.Fatal(err)
		}
		_, err = guard.Do(t.Context(), g, "stock.reserve", func(context.Context) (int, error) { return 0, nil }, "sku-1")
		g.Close()
		if (err == nil) != wantPass {
			t.Errorf("run %d: %v", run, err)
		}
	}
}
