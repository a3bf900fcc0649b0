package control_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/consoletest"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/nacos"
	"github.com/sluice-gateway/sluice/internal/rules"
)

var (
	lin = record.Actor{Name: "lin", UserID: 1, Rights: record.Rights{Role: record.Admin}}
	wei = record.Actor{Name: "wei", UserID: 2, Rights: record.Rights{Role: record.Editor}}
)

// A console is a running Service. Its helpers work on the app "shop".
type console struct {
	*control.Service
	parts consoletest.Console
	t     *testing.T
	stop  func()
}

func startConsole(t *testing.T, database string, n *nacos.Client) console {
	t.Helper()
	parts := consoletest.Open(t, database, n)
	return console{Service: parts.Control, parts: parts, t: t, stop: parts.Run(t)}
}

func limit(name string, threshold float64) *rules.Limit {
	return &rules.Limit{Meta: rules.Meta{Name: name, Desc: "a test"}, Resource: "*", Threshold: threshold}
}

func route(name string) *rules.Route {
	return &rules.Route{Meta: rules.Meta{Name: name, Desc: "a test"}, Match: rules.Match{Paths: []string{"/" + name}}, Upstreams: []string{"http://127.0.0.1:9"}}
}

func only(all ...rules.Rule) control.Change {
	return control.ReplaceAll(rules.NewSet(rules.Settings{}, all))
}

func (c console) try(actor record.Actor, base int64, change control.Change) (int64, error) {
	result, err := c.Publish(c.t.Context(), actor, control.Edit{App: "shop", Base: base, Reason: "a test", Change: change})
	return result.Version, err
}

func (c console) publish(base int64, change control.Change) int64 {
	c.t.Helper()
	version, err := c.try(lin, base, change)
	if err != nil {
		c.t.Fatal(err)
	}
	return version
}

func (c console) rulesAt(version int64) *rules.Set {
	c.t.Helper()
	got, err := c.Rules(c.t.Context(), lin, "shop", version)
	if err != nil {
		c.t.Fatal(err)
	}
	return got.Set
}

// wantLive compares the live rules, written as "route a=10 b=20".
func (c console) wantLive(want string) {
	c.t.Helper()
	var got []string
	for _, rule := range c.rulesAt(control.Live).All() {
		if l, ok := rule.(*rules.Limit); ok {
			got = append(got, fmt.Sprintf("%s=%v", l.Name, l.Threshold))
		} else {
			got = append(got, rule.Head().Name)
		}
	}
	if !slices.Equal(got, strings.Fields(want)) {
		c.t.Errorf("the live rules are %v, want %s", got, want)
	}
}

func (c console) liveRelease() record.Release {
	c.t.Helper()
	status, _, err := c.parts.Insight.Status(c.t.Context(), lin, "shop")
	if err != nil {
		c.t.Fatal(err)
	}
	return status.Release
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}
