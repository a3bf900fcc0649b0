package agent

import (
	"crypto/ed25519"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/sluice-gateway/sluice/internal/engine"
	facts "github.com/sluice-gateway/sluice/internal/request"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

type oneArgument struct {
	facts.None
	value string
}

func (r oneArgument) Arg(int) (string, bool) { return r.value, true }

// An instance with no console, as on Nacos alone, has at most its saved table.
func TestASavedTierTableServesAsFarAsItIsSound(t *testing.T) {
	public, key, _ := ed25519.GenerateKey(nil)
	_, otherKey, _ := ed25519.GenerateKey(nil)
	set, err := rules.Parse([]byte("limits: [{name: plan, desc: d, resource: job, key: ['arg:0'], threshold: 1, tiers: {pro: 5, team: 7}}]"))
	if err != nil {
		t.Fatal(err)
	}
	release, _ := wire.Seal(wire.Release{App: "shop", Version: 1, Seq: 1, Rules: set}, key)
	line := func(page wire.TierPage, tier string, signer ed25519.PrivateKey) []byte {
		page.Keys = map[string][]string{tier: {"ann"}}
		sealed, _ := wire.SealTiers(page, signer)
		return append(sealed, '\n')
	}
	wholePage, changePage := wire.TierPage{App: "shop", After: wire.NoTierTable, Seq: 1}, wire.TierPage{App: "shop", After: 1, Seq: 2}
	whole, change := line(wholePage, "pro", key), line(changePage, "team", key)
	for name, c := range map[string]struct {
		file []byte
		tier string
	}{
		"none":               {nil, ""},
		"whole":              {whole, "pro"},
		"with a change":      {slices.Concat(whole, change), "team"},
		"change cut short":   {slices.Concat(whole, change[:len(change)/2]), "pro"},
		"change out of turn": {slices.Concat(whole, line(wire.TierPage{App: "shop", After: 5, Seq: 6}, "team", key)), "pro"},
		"change not signed":  {slices.Concat(whole, line(changePage, "team", otherKey)), "pro"},
		"another signer's":   {line(wholePage, "pro", otherKey), ""},
		"another app's":      {line(wire.TierPage{App: "bank", After: wire.NoTierTable}, "pro", key), ""},
		"half a table":       {line(wire.TierPage{App: "shop", After: wire.NoTierTable, More: true}, "pro", key), ""},
		"a release":          {release, ""},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			folder := filepath.Join(dir, "instances", "shop.1")
			if err := os.MkdirAll(folder, 0o700); err != nil {
				t.Fatal(err)
			}
			for name, content := range map[string][]byte{snapshotFile: release, tiersFile: c.file} {
				if err := os.WriteFile(filepath.Join(folder, name), content, 0o600); err != nil {
					t.Fatal(err)
				}
			}
			e := engine.New()
			a, err := Start(Config{App: "shop", Kind: Service, DataDir: dir, Trust: wire.FormatKey(public), Engine: e, Enforce: e.Apply})
			if err != nil {
				t.Fatal(err)
			}
			defer a.Close()
			met := e.Explain(engine.Entry{Resource: "job", Request: oneArgument{value: "ann"}}, engine.Now()).Rules
			if met[0].Tier != c.tier {
				t.Errorf("the key has the tier %q, want %q", met[0].Tier, c.tier)
			}
			want := wire.TierTableDetached
			if c.tier == "" {
				want = wire.TierTableMissing
			}
			if states := a.Status().Rules; len(states) != 1 || states[0].Detail != want || a.Ready() != nil {
				t.Errorf("it reports %+v and is ready but for %v, want %q", states, a.Ready(), want)
			}
		})
	}
}
