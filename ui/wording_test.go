package ui

import (
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/ui/locale"
)

func TestAChangeThatRunsOnAllInstancesIsNoLongerCalledACanary(t *testing.T) {
	p := record.Plan{State: record.Running}
	p.Canary, p.ExpiresIn = &record.Canary{Instances: 1}, new(rules.Duration(time.Hour))
	if got := planTitle(t.Context(), p); got != "Canary" {
		t.Errorf("on one instance it is called %q", got)
	}
	p.SentToAll = time.Unix(1, 0)
	if got := planTitle(t.Context(), p); got != "Temporary change" {
		t.Errorf("on all instances it is called %q", got)
	}
}

func TestARateReadsAsOnePhraseInChinese(t *testing.T) {
	ctx := For(t.Context(), Viewer{Language: locale.Chinese})
	for window, want := range map[rules.Window]string{rules.Month: "每个自然月 5 次", rules.Day: "每个自然日 5 次"} {
		if got := rateText(ctx, "5", window); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
