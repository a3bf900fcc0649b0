package guard_test

import (
	"context"
	"errors"
	"log/slog"
	"os/exec"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/guard"
	"github.com/sluice-gateway/sluice/guard/internal/guardtest"
)

var errBroken = errors.New("broken")

func succeed(context.Context) (string, error) { return "done", nil }
func fail(context.Context) (string, error)    { return "", errBroken }

// refusedBy is the rule behind err, or "" if it is no refusal.
func refusedBy(err error) string {
	if refusal, refused := errors.AsType[*guard.Refusal](err); refused {
		return refusal.Rule
	}
	return ""
}

func TestArgumentsAreKeys(t *testing.T) {
	g := guardtest.New(t, `limits: [{name: hot, desc: d, resource: reserve, key: ["arg:-1"], missing: skip, threshold: 1, window: 1h, exceptions: {"7": 2}}]`)
	for i, step := range []struct {
		args []string
		want string
	}{
		{[]string{"a", "1"}, ""}, {[]string{"b", "1"}, "hot"},
		{[]string{"7"}, ""}, {[]string{"7"}, ""}, {[]string{"7"}, "hot"},
		{nil, ""}, {nil, ""},
	} {
		if _, err := guard.Do(t.Context(), g, "reserve", succeed, step.args...); refusedBy(err) != step.want {
			t.Errorf("step %d: %v, want a refusal by %q", i, err, step.want)
		}
	}
}

func TestCostAndOnRefusal(t *testing.T) {
	g := guardtest.New(t, `limits: [{name: rows, desc: d, resource: export, threshold: 10, window: 1h}]`)
	call := guard.Call[string]{Resource: "export", Cost: 6, OnRefusal: func(_ context.Context, r *guard.Refusal) (string, error) {
		if r.Kind != "limit" || r.Status != 429 || r.RetryAfter <= 0 {
			t.Errorf("refusal %+v", r)
		}
		return "later", nil
	}}
	for _, want := range []string{"done", "later"} {
		if got, err := call.Do(t.Context(), g, succeed); got != want || err != nil {
			t.Errorf("got %q, %v, want %q", got, err, want)
		}
	}
}

func TestWhatOpensABreaker(t *testing.T) {
	errAbsent := errors.New("absent")
	returns := func(err error) func(context.Context) (string, error) {
		return func(context.Context) (string, error) { return "", err }
	}
	for name, c := range map[string]struct {
		fn               func(context.Context) (string, error)
		opens, fallsBack bool
	}{
		"an error":          {fail, true, true},
		"a timeout":         {returns(context.DeadlineExceeded), true, true},
		"a panic":           {func(context.Context) (string, error) { panic("oops") }, true, false},
		"a cancellation":    {returns(context.Canceled), false, true},
		"an inner refusal":  {returns(&guard.Refusal{}), false, true},
		"an expected error": {returns(errAbsent), false, false},
	} {
		g := guardtest.New(t, guardtest.Breaker("bank"))
		fellBack := false
		call := guard.Call[string]{
			Resource: "bank",
			Expected: func(err error) bool { return errors.Is(err, errAbsent) },
			Fallback: func(context.Context, error) (string, error) { fellBack = true; return "cached", nil },
		}
		func() {
			defer func() { _ = recover() }()
			_, _ = call.Do(t.Context(), g, c.fn)
		}()
		if _, err := guard.Do(t.Context(), g, "bank", succeed); (err != nil) != c.opens || fellBack != c.fallsBack {
			t.Errorf("after %s: fell back %v, and the next call gave %v", name, fellBack, err)
		}
	}
}

func TestAChainLimitHoldsOnlyBelowItsEntry(t *testing.T) {
	g := guardtest.New(t, `limits: [{name: no-reports, desc: d, resource: db, chain: report, threshold: 0}]`)
	query := func(ctx context.Context) (string, error) { return guard.Do(ctx, g, "db", succeed) }
	helper := func(ctx context.Context) (string, error) { return guard.Do(ctx, g, "helper", query) }
	for entry, want := range map[string]string{"report": "no-reports", "checkout": ""} {
		if _, err := guard.Do(t.Context(), g, entry, helper); refusedBy(err) != want {
			t.Errorf("from %s: %v, want a refusal by %q", entry, err, want)
		}
	}
}

func TestACallerMayLeaveTheQueue(t *testing.T) {
	g := guardtest.New(t, `limits: [{name: pace, desc: d, resource: bank, algorithm: leaky-bucket, threshold: 1, window: 1h, maxWait: 90m}]`)
	// The third call finds room only if the second gave its place back.
	for _, want := range []error{nil, context.DeadlineExceeded, context.DeadlineExceeded} {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		if _, err := guard.Do(ctx, g, "bank", succeed); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
		cancel()
	}
}

func TestNewNamesWhatIsWrong(t *testing.T) {
	for want, cfg := range map[string]guard.Config{
		"name of its app":    {Console: "127.0.0.1:1"},
		"no source of rules": {App: "a"},
		"needs a token":      {App: "a", Console: "127.0.0.1:1"},
		"http or https":      {App: "a", Console: "ftp://127.0.0.1:1"},
		"Base64":             {App: "a", RuleFile: "rules.yaml", Trust: "key"},
		"absent.yaml":        {App: "a", RuleFile: "absent.yaml"},
		"10.0.0":             {App: "a", TrustedProxies: []string{"10.0.0"}},
	} {
		cfg.Log = slog.New(slog.DiscardHandler)
		if _, err := guard.New(cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v, want %q", err, want)
		}
	}
}

func TestAServiceLinksOnlyWhatItAsksFor(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", ".").Output()
	if err != nil || !strings.Contains(string(out), "internal/engine") {
		t.Fatalf("go list: %v\n%s", err, out)
	}
	for _, unwanted := range []string{
		"nacos", "rueidis", "prometheus", "grpc", "fasthttp", "pgx", "templ",
		"internal/console/store", "internal/console/control", "internal/agent/ledger", "sluice/web", "sluice/ui",
	} {
		if strings.Contains(string(out), unwanted) {
			t.Errorf("guard imports %s", unwanted)
		}
	}
}

func BenchmarkDo(b *testing.B) {
	g, ctx := guardtest.New(b, `limits: [{name: cap, desc: d, resource: work, threshold: 1000000000}]`), b.Context()
	b.ReportAllocs()
	for b.Loop() {
		if _, err := guard.Do(ctx, g, "work", succeed); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkDoWithAHotParameter(b *testing.B) {
	g, ctx := guardtest.New(b, `limits: [{name: hot, desc: d, resource: work, key: ["arg:0"], algorithm: token-bucket, threshold: 1000000000}]`), b.Context()
	items := strings.Fields("kettle teapot toaster whisk")
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		if _, err := guard.Do(ctx, g, "work", succeed, items[i%len(items)]); err != nil {
			b.Fatal(err)
		}
	}
}

func TestFromEnvReadsTheGatewaysVariables(t *testing.T) {
	for name, value := range map[string]string{
		"CONSOLE": "http://c", "TOKEN": "t", "TRUST": "k", "RULES": "r.yaml", "DATA": "d", "TRUSTED_PROXIES": "10.0.0.0/8, ::1",
	} {
		t.Setenv("SLUICE_"+name, value)
	}
	want := guard.Config{
		App: "order", Console: "http://c", Token: "t", Trust: "k", RuleFile: "r.yaml", DataDir: "d", TrustedProxies: []string{"10.0.0.0/8", "::1"},
	}
	if got := guard.FromEnv("order"); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}
