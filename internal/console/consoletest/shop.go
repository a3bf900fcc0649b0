package consoletest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/console/uplink"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// Admin may do everything.
var Admin = record.Actor{Name: "lin", UserID: 1, Rights: record.Rights{Role: record.Admin}}

// Limit returns a limit on all traffic.
func Limit(name string, threshold float64) *rules.Limit {
	return &rules.Limit{Meta: rules.Meta{Name: name, Desc: "a test"}, Resource: "*", Threshold: threshold}
}

// Only is the change that leaves just these rules.
func Only(all ...rules.Rule) control.Change {
	return control.ReplaceAll(rules.NewSet(rules.Settings{}, all))
}

// TryPublish returns the version that a change makes.
func (c Console) TryPublish(actor record.Actor, base int64, change control.Change) (int64, error) {
	result, err := c.Control.Publish(c.t.Context(), actor, control.Edit{App: "shop", Base: base, Reason: "a test", Change: change})
	return result.Version, err
}

// MustPublish publishes as Admin.
func (c Console) MustPublish(base int64, change control.Change) int64 {
	c.t.Helper()
	version, err := c.TryPublish(Admin, base, change)
	if err != nil {
		c.t.Fatal(err)
	}
	return version
}

// RulesAt returns the rules of a release.
func (c Console) RulesAt(version int64) *rules.Set {
	c.t.Helper()
	got, err := c.Control.Rules(c.t.Context(), Admin, "shop", version)
	if err != nil {
		c.t.Fatal(err)
	}
	return got.Set
}

// WantLive compares the live rules, written as "route a=10 b=20".
func (c Console) WantLive(want string) {
	c.t.Helper()
	var got []string
	for _, rule := range c.RulesAt(control.Live).All() {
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

// Newest returns the live release, with how far it has come.
func (c Console) Newest() record.Release {
	c.t.Helper()
	status, _, err := c.Insight.Status(c.t.Context(), Admin, "shop")
	if err != nil {
		c.t.Fatal(err)
	}
	return status.Release
}

// OpenEnvelope checks and reads a release as an instance does.
func (c Console) OpenEnvelope(envelope string) wire.Release {
	c.t.Helper()
	key, _ := wire.ParseKey(c.Control.PublicKey())
	release, err := wire.Open([]byte(envelope), "shop", key)
	if err != nil {
		c.t.Fatal(err)
	}
	return release
}

// Connect attaches an instance of the app "shop" until the test ends.
func (c Console) Connect(id string, status wire.Status) *uplink.Conn {
	c.t.Helper()
	conn, err := c.Uplink.Attach(c.t.Context(), record.Actor{InstanceOf: "shop"}, "shop", false)
	if err != nil {
		c.t.Fatal(err)
	}
	c.t.Cleanup(conn.Close)
	if _, err := conn.Greet(c.t.Context(), wire.Up{Hello: &wire.Hello{ID: id, Boot: "boot-" + id}, Status: &status}); err != nil {
		c.t.Fatal(err)
	}
	return conn
}
