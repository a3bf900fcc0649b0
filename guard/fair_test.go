package guard_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/guard"
	"github.com/sluice-gateway/sluice/guard/internal/guardtest"
)

func TestARefusalNamesItsHeavyKeyButNotItsValue(t *testing.T) {
	g := guardtest.New(t, `limits: [{name: total, desc: d, resource: reserve, threshold: 5, window: 1h, fairBy: ["arg:0"]}]`)
	var err error
	for range 6 {
		_, err = guard.Do(t.Context(), g, "reserve", succeed, "hunter2")
	}
	refusal, refused := errors.AsType[*guard.Refusal](err)
	if !refused || refusal.HeavyKey != "arg:0" || !strings.Contains(err.Error(), "arg:0") || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}
