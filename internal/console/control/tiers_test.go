package control_test

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/consoletest"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/console/store/pgtest"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/tiercsv"
	"github.com/sluice-gateway/sluice/internal/wire"
)

func tieredBy(key rules.Key) control.Change {
	l := limit("plan", 1)
	l.Key, l.Tiers = []rules.Key{key}, map[string]float64{"pro": 5, "team": 7}
	return only(l)
}

// openTiered returns a console that does nothing in the background, so that an approved import stays as far as its approval took it.
func openTiered(t *testing.T) (_ console, database string) {
	t.Parallel()
	database = pgtest.URL(t)
	opened := consoletest.Open(t, database, nil)
	c := console{opened.Control, opened, t}
	c.MustPublish(0, tieredBy("header:X-User"))
	return c, database
}

// customers are in the order in which an import takes them.
func customers(n int, tier string) []tiercsv.Row {
	rows := make([]store.TierRow, n)
	for i := range rows {
		key := fmt.Sprint("customer-", i)
		rows[i] = store.TierRow{Key: key, ID: sha256.Sum256([]byte(key))}
	}
	slices.SortFunc(rows, store.CompareTierIDs)
	sorted := make([]tiercsv.Row, n)
	for i, row := range rows {
		sorted[i] = tiercsv.Row{Key: row.Key, Tier: tier}
	}
	return sorted
}

func (c console) setTiers(e control.TierEdit) record.TierOutcome {
	c.t.Helper()
	e.App, e.Reason = "shop", "a test"
	outcome, err := c.SetTiers(c.t.Context(), lin, e)
	if err != nil {
		c.t.Fatal(err)
	}
	return outcome
}

func (c console) setTier(key, tier string) {
	c.t.Helper()
	c.setTiers(control.TierEdit{Rows: []tiercsv.Row{{Key: key, Tier: tier}}, Override: true})
}

// tiers returns the count of each tier, and the tiers of some keys.
func (c console) tiers(keys ...string) string {
	c.t.Helper()
	var found []string
	var page record.TierPage
	for _, key := range keys {
		var err error
		page, err = c.Insight.Tiers(c.t.Context(), lin, "shop", record.TierFilter{Key: key, Limit: 1})
		if err != nil {
			c.t.Fatal(err)
		}
		found = append(found, append(page.Entries, record.TierEntry{Tier: "none"})[0].Tier)
	}
	return fmt.Sprintf("pro=%d team=%d %v", page.Tiers[0].Keys, page.Tiers[1].Keys, found)
}

func TestAChangeGoesAheadOfAnImportThatAnotherConsoleFinishes(t *testing.T) {
	c, database := openTiered(t)
	rows := customers(11_000, "pro")
	first, upgraded, same, left := rows[0].Key, rows[10_997].Key, rows[10_998].Key, rows[10_999].Key
	c.setTier(same, "team")
	c.setTier("unlisted", "team")
	c.requireApproval()
	request := c.setTiers(control.TierEdit{Rows: rows, Replace: true})
	c.ok(c.decide(wei, "approve", *request.Plan))

	c.setTier(upgraded, "team")
	c.setTier(same, "team")
	c.setTier(left, "")
	c.setTier("new", "team")
	keys := []string{first, upgraded, same, left, "new", "unlisted"}
	if got := c.tiers(keys...); got != "pro=4999 team=3 [pro team team none team none]" {
		t.Errorf("while the import is coming: %s", got)
	}
	c.Stop()
	next := startConsole(t, database, nil)
	consoletest.Eventually(t, "the rest of the import", func() bool {
		return next.tiers(keys...) == "pro=10997 team=3 [pro team team none team none]"
	})
}

func TestAnOlderRequestDoesNotUndoAnImport(t *testing.T) {
	c, _ := openTiered(t)
	rows := customers(6000, "pro")
	last := rows[len(rows)-1].Key
	c.requireApproval()
	older := c.setTiers(control.TierEdit{Rows: []tiercsv.Row{{Key: last, Tier: "team"}, {Key: "other", Tier: "team"}}})
	newer := c.setTiers(control.TierEdit{Rows: rows})
	c.ok(c.decide(wei, "approve", *newer.Plan))
	c.ok(c.decide(wei, "approve", *older.Plan))
	if got := c.tiers(last, "other"); got != "pro=6000 team=1 [pro team]" {
		t.Error(got)
	}
}

func TestAnInstanceGetsASmallChangeAheadOfAnImport(t *testing.T) {
	c, _ := openTiered(t)
	c.setTier("ann", "pro")
	conn, err := c.Uplink.Attach(t.Context(), record.Actor{InstanceOf: "shop"}, "shop", false)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	key, _ := wire.ParseKey(c.PublicKey())
	ask := func(after int64) (pages []wire.TierPage) {
		err := conn.AnswerTiers(t.Context(), wire.TierAsk{After: after}, func(sealed []byte) error {
			page, err := wire.OpenTiers(sealed, "shop", key)
			pages = append(pages, page)
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
		return pages
	}
	before := ask(wire.NoTierTable)[0].Seq
	c.setTiers(control.TierEdit{Rows: customers(2*wire.TierPageSize, "pro")})
	c.setTier("ann", "team")
	pages := ask(before)
	if at := slices.IndexFunc(pages, func(p wire.TierPage) bool { return slices.Contains(p.Keys["team"], "ann") }); at != 1 {
		t.Errorf("the change is on page %d of %d", at, len(pages))
	}
	imported := 0
	for _, page := range pages {
		imported += len(page.Keys["pro"])
	}
	if imported != 2*wire.TierPageSize {
		t.Errorf("%d keys of the import came", imported)
	}
}

func TestKeysThatBecomeSecretAreHashedWithNoFurtherChange(t *testing.T) {
	c, database := openTiered(t)
	c.setTier("sk-stored", "pro")
	c.requireApproval()
	request := c.setTiers(control.TierEdit{Rows: []tiercsv.Row{{Key: "sk-asked", Tier: "team"}}})
	c.ok(c.decide(wei, "approve", c.file(lin, tieredBy("header:X-Api-Key"), record.Terms{})))
	startConsole(t, database, nil)
	conn, err := pgx.Connect(t.Context(), database)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close(t.Context()) }()
	consoletest.Eventually(t, "only hashes to be stored", func() bool {
		var stored string
		err := conn.QueryRow(t.Context(), `SELECT concat(key, effect, encode(entries, 'escape')) FROM tier_entries, tier_requests`).Scan(&stored)
		return err == nil && !strings.Contains(stored, "sk-")
	})
	c.ok(c.decide(wei, "approve", *request.Plan))
	if got := c.tiers("sk-stored", "sk-asked"); got != "pro=1 team=1 [pro team]" {
		t.Error(got)
	}
}
