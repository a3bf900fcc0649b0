package agent

import (
	"errors"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

func fallbackFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "fallback.yaml")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestFallbackRulesAreNeverSavedAndNeverBeatARelease(t *testing.T) {
	t.Parallel()
	nacos := new(fakeNacos)
	cfg := Config{Nacos: nacos, Trust: ours.key(), DataDir: t.TempDir(), FallbackFile: fallbackFile(t, "\uFEFF{}\r\n")}
	first := start(t, cfg)
	nacos.publish(stranger.seal(t, 9, 900))
	eventually(t, "the fallback rules", first.OnFallback)
	must(t, first.Ready())
	if why := first.Status().Error; !strings.Contains(why, "not signed") {
		t.Errorf("the cause is lost: %q", why)
	}
	first.Close()

	second := start(t, cfg)
	if why := second.Status().Error; why != "" {
		t.Errorf("after a run on fallback rules: %s", why)
	}
	nacos.publish(ours.seal(t, 5, 500))
	second.Close()

	third := start(t, cfg)
	third.fallBack(new(rules.Set), nil)
	if third.OnFallback() || third.Version() != 5 {
		t.Errorf("it left its snapshot: %+v", third.Status())
	}
}

func TestARefusalByFallbackRulesCitesNoReleaseThatFailed(t *testing.T) {
	t.Parallel()
	nacos, e := new(fakeNacos), engine.New()
	refusals := make(chan wire.Refusal, 1)
	a := start(t, Config{
		Nacos: nacos, Trust: ours.key(), DataDir: t.TempDir(), Engine: e,
		FallbackFile: fallbackFile(t, "limits: [{name: closed, desc: d, resource: pay, threshold: 0}]"),
		Enforce: func(set *rules.Set) error {
			if set.Find("closed") == nil {
				return errors.New("not this one")
			}
			return e.Apply(set)
		},
	})
	a.Observe(func(report wire.Report) {
		for _, r := range report.Refusals {
			refusals <- r
		}
	})
	nacos.publish(ours.seal(t, 5, 500))
	eventually(t, "the fallback rules", a.OnFallback)
	if passes(a, "pay") {
		t.Fatal("the fallback rules let a call pass")
	}
	if r := <-refusals; r.Seq != 0 {
		t.Errorf("the refusal cites release %d", r.Seq)
	}
}

func TestFallbackRulesDoWithoutTheTierTableAndSaySo(t *testing.T) {
	t.Parallel()
	away := httptest.NewServer(nil)
	away.Close()
	file := fallbackFile(t, "limits: [{name: plans, desc: d, resource: pay, key: [ip], threshold: 1, tiers: {pro: 5}}]")
	a := start(t, Config{Console: away.URL, DataDir: t.TempDir(), FallbackFile: file})
	eventually(t, "readiness", func() bool { return a.Ready() == nil })
	if a.state().problems[problemTiers] == "" || len(a.Status().Rules) != 1 {
		t.Errorf("nothing says that the table is missing: %+v", a.Status())
	}
}

func TestBadFallbackRulesStopEveryStart(t *testing.T) {
	good := fallbackFile(t, "{}")
	for want, cfg := range map[string]Config{
		"is empty":         {FallbackFile: fallbackFile(t, "\n")},
		"limts":            {FallbackFile: fallbackFile(t, "limts: []")},
		"no such file":     {FallbackFile: good + ".gone"},
		"with a rule file": {FallbackFile: good, RuleFile: good},
	} {
		cfg.App, cfg.DataDir, cfg.Engine = "shop", t.TempDir(), engine.New()
		if _, err := Start(cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
