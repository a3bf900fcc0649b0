package e2e

import (
	"context"
	"testing"

	"github.com/sluice-gateway/sluice/guard"
	"github.com/sluice-gateway/sluice/internal/nacos/nacostest"
	"github.com/sluice-gateway/sluice/test/harness"
)

func TestAServiceServesBeforeItsAppHasARelease(t *testing.T) {
	t.Parallel()
	s := startJavaShop(t, nacostest.NewFake(t).Config())
	s.ok("apps", "create", "order")
	g, err := guard.New(guard.Config{App: "order", Console: s.URL, Token: harness.Token, DataDir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	defer g.Close()
	s.WaitUntil("a call passes", func() bool {
		_, err := guard.Do(t.Context(), g, "work", func(context.Context) (int, error) { return 0, nil })
		return err == nil
	})
}
