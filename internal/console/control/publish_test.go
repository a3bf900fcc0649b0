package control_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/console/store/pgtest"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

func TestEditsOfDifferentRulesAllSucceedAcrossConsoles(t *testing.T) {
	t.Parallel()
	database := pgtest.URL(t)
	consoles := []console{startConsole(t, database, nil), startConsole(t, database, nil)}
	const editors = 12
	var all []rules.Rule
	var want string
	for i := range editors {
		all, want = append(all, limit(fmt.Sprint("r", i), 1)), want+fmt.Sprintf("r%d=%d ", i, i+2)
	}
	base := consoles[0].MustPublish(0, only(all...))
	var wg sync.WaitGroup
	for i := range editors {
		wg.Go(func() {
			name := fmt.Sprint("r", i)
			if _, err := consoles[i%2].TryPublish(wei, base, control.PutRule(name, limit(name, float64(i+2)))); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	consoles[0].WantLive(want)
	if got := consoles[1].Newest().Version; got != editors+1 {
		t.Errorf("live version %d, want %d", got, editors+1)
	}
}

func TestTheSameRuleConflicts(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		theirs, mine control.Change
		live         string
	}{
		"both edit":            {control.PutRule("a", limit("a", 2)), control.PutRule("a", limit("a", 3)), "a=2"},
		"edit after a delete":  {control.DeleteRule("a"), control.PutRule("a", limit("a", 3)), ""},
		"delete after an edit": {control.PutRule("a", limit("a", 2)), control.DeleteRule("a"), "a=2"},
		"edit after a rename":  {control.PutRule("a", limit("b", 1)), control.PutRule("a", limit("a", 3)), "b=1"},
		"both rename":          {control.PutRule("a", limit("b", 1)), control.PutRule("a", limit("c", 1)), "b=1"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			shop := startConsole(t, pgtest.URL(t), nil)
			base := shop.MustPublish(0, only(limit("a", 1)))
			shop.MustPublish(base, c.theirs)
			_, err := shop.TryPublish(wei, base, c.mine)
			conflict, ok := errors.AsType[*control.ConflictError](err)
			if !ok || !slices.Equal(conflict.Rules, []string{"a"}) || len(conflict.By) != 1 || conflict.By[0].Actor != "lin" || len(conflict.Theirs) != 1 {
				t.Errorf("got %#v, want a conflict on a with lin's one change", err)
			}
			shop.WantLive(c.live)
		})
	}
}

func TestRollingBack(t *testing.T) {
	t.Parallel()
	shop := startConsole(t, pgtest.URL(t), nil)
	first := shop.MustPublish(0, only(route("narrow"), route("wide"), limit("a", 1), limit("b", 1)))
	shop.MustPublish(control.Live, control.PutRule("a", limit("renamed", 2)))
	shop.MustPublish(control.Live, only(route("wide"), limit("renamed", 2), limit("b", 2), limit("new", 2)))
	for _, step := range []struct{ rule, want string }{
		{"renamed", "wide a=1 b=2 new=2"},
		{"narrow", "narrow wide a=1 b=2 new=2"},
		{"new", "narrow wide a=1 b=2"},
		{"", "narrow wide a=1 b=1"},
	} {
		before := shop.Newest().Version
		if got := shop.MustPublish(control.Live, control.RollBack(first, step.rule)); got != before+1 {
			t.Errorf("rolling back %q gave version %d after %d", step.rule, got, before)
		}
		shop.WantLive(step.want)
	}

	history, err := shop.Insight.History(t.Context(), lin, "shop", "a", 0, 10)
	var versions []int64
	for _, release := range history {
		versions = append(versions, release.Version)
	}
	if want := []int64{4, 2, 1}; err != nil || !slices.Equal(versions, want) {
		t.Errorf("the rule's history through its renames is %v (%v), want %v", versions, err, want)
	}
}

func TestARenamedRouteKeepsItsLimits(t *testing.T) {
	t.Parallel()
	shop := startConsole(t, pgtest.URL(t), nil)
	guarded, renamed := limit("a", 1), route("old")
	guarded.Resource, renamed.Name = "old", "new"
	shop.MustPublish(0, only(route("old"), guarded))
	if _, err := shop.TryPublish(wei, control.Live, control.PutRule("old", renamed)); err != nil {
		t.Fatal(err)
	}
	if now, then := shop.RulesAt(2).Limits[0].Resource, shop.RulesAt(1).Limits[0].Resource; now != "new" || then != "old" {
		t.Errorf("the limit is on %q, and was on %q", now, then)
	}
}

// Revisions are shared between releases and read as differences from a cached one,
// so every release is compared with what was published, from a cold console too.
func TestEveryReleaseReadsBackAsPublished(t *testing.T) {
	t.Parallel()
	database := pgtest.URL(t)
	shop := startConsole(t, database, nil)
	random := rand.New(rand.NewPCG(1, 2))
	name := func() string { return fmt.Sprint("r", random.IntN(6)) }
	published := map[int64][]byte{}
	for version := shop.MustPublish(0, only()); version < 80; {
		published[version] = rules.EncodeJSON(shop.RulesAt(control.Live))
		change := []control.Change{
			control.PutRule(name(), limit(name(), float64(random.IntN(3)))), control.PutRule("", route(name())), control.DeleteRule(name()),
			control.MoveRoute(name(), 1), control.RollBack(1+random.Int64N(version), ""), control.RollBack(1+random.Int64N(version), name()),
		}[random.IntN(6)]
		next, err := shop.TryPublish(lin, control.Live, change)
		if err != nil && !fault.Is(err, fault.Invalid) && !fault.Is(err, fault.NotFound) {
			t.Fatalf("after version %d: %v", version, err)
		}
		version = max(version, next)
	}
	for _, reader := range []console{shop, startConsole(t, database, nil)} {
		for version, want := range published {
			if got := rules.EncodeJSON(reader.RulesAt(version)); !bytes.Equal(got, want) {
				t.Fatalf("version %d reads\n%s\nbut was\n%s", version, got, want)
			}
		}
	}
}

func TestARefusedEditLeavesTheLiveRelease(t *testing.T) {
	t.Parallel()
	shop := startConsole(t, pgtest.URL(t), nil)
	shop.MustPublish(0, only(limit("a", 1)))
	undescribed, huge := limit("a", 2), make([]rules.Rule, wire.MaxEnvelope/1000)
	undescribed.Desc = " "
	for i := range huge {
		l := limit(fmt.Sprint("r", i), 1)
		l.Desc, huge[i] = strings.Repeat("x", 1000), l
	}
	viewer := record.Actor{Name: "mo", Rights: record.Rights{Role: record.Viewer, Apps: map[string]record.Role{"other": record.Admin}}}
	for want, c := range map[string]struct {
		actor record.Actor
		edit  control.Edit
	}{
		"give a reason":         {lin, control.Edit{Base: 1, Reason: " \n", Change: only()}},
		`rule "a": desc`:        {lin, control.Edit{Base: 1, Reason: "x", Change: only(undescribed)}},
		`rule "a": threshold`:   {lin, control.Edit{Base: 1, Reason: "x", Change: only(limit("a", -1))}},
		"Nacos takes at most":   {lin, control.Edit{Base: 1, Reason: "x", Change: only(huge...)}},
		"9 does not exist":      {lin, control.Edit{Base: 9, Reason: "x", Change: only()}},
		"has no release 7":      {lin, control.Edit{Base: 1, Reason: "x", Change: control.RollBack(7, "")}},
		"needs the editor role": {viewer, control.Edit{Base: 1, Reason: "x", Change: only()}},
		"only an admin":         {wei, control.Edit{Base: 1, Reason: "x", Change: control.PutRule("", route("mine"))}},
	} {
		c.edit.App = "shop"
		if _, err := shop.Publish(t.Context(), c.actor, c.edit); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %.200v, want %q", err, want)
		}
	}
	if got := shop.MustPublish(1, only(limit("a", 1))); got != 1 {
		t.Errorf("an edit that changes nothing gave version %d", got)
	}
}

func TestArchivingKeepsHistory(t *testing.T) {
	t.Parallel()
	shop := startConsole(t, pgtest.URL(t), nil)
	shop.MustPublish(0, only(limit("a", 1)))
	if err := shop.SetArchived(t.Context(), lin, "shop", true, "retired"); err != nil {
		t.Fatal(err)
	}
	if _, err := shop.TryPublish(lin, 1, only()); !fault.Is(err, fault.Conflict) {
		t.Errorf("publishing to an archived app: %v", err)
	}
	shop.WantLive("a=1")
	if err := shop.SetArchived(t.Context(), lin, "shop", false, "needed after all"); err != nil {
		t.Fatal(err)
	}
	shop.MustPublish(1, only())

	var actions []record.Action
	for filter := (record.AuditFilter{App: "shop", Limit: 3}); ; {
		page, err := shop.Insight.Audit(t.Context(), wei, filter)
		if err != nil {
			t.Fatal(err)
		}
		for _, e := range page.Entries {
			actions = append(actions, e.Action)
		}
		if filter.Before = page.Next; page.Next == 0 {
			break
		}
	}
	if want := []record.Action{record.Publish, record.RestoreApp, record.ArchiveApp, record.Publish}; !slices.Equal(actions, want) {
		t.Errorf("the audit has %v, want %v", actions, want)
	}
}

func TestTheDatabaseGuardsItself(t *testing.T) {
	t.Parallel()
	database := pgtest.URL(t)
	shop := startConsole(t, database, nil)
	shop.MustPublish(0, only(limit("a", 1)))
	conn, err := pgx.Connect(t.Context(), database)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	for statement, want := range map[string]string{
		`UPDATE audit SET actor = 'nobody'`:        "append-only",
		`DELETE FROM audit`:                        "append-only",
		`TRUNCATE audit CASCADE`:                   "append-only",
		`UPDATE audit_changes SET change = '{}'`:   "append-only",
		`DELETE FROM audit_changes`:                "append-only",
		`DELETE FROM releases`:                     "append-only",
		`UPDATE revisions SET spec = spec || '{}'`: "append-only",
		`INSERT INTO revisions (app_id, lineage, first_version, kind, spec) VALUES (1, 99, 1, 'limit', '{"name": "x", "desc": " "}')`: "a_rule_needs_a_desc",
		`INSERT INTO audit (actor, via, action, version, subject, reason, changes) VALUES ('x', '', 'publish', 2, '', ' ', 0)`:        "a_release_needs_a_reason",
	} {
		if _, err := conn.Exec(t.Context(), statement); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", statement, err, want)
		}
	}

	// The outbox row is written last; if it fails, nothing of the release may stay.
	if _, err := conn.Exec(t.Context(), `ALTER TABLE outbox ADD CHECK (version < 2)`); err != nil {
		t.Fatal(err)
	}
	if _, err := shop.TryPublish(lin, 1, only(limit("a", 2))); err == nil {
		t.Fatal("published without an outbox row")
	}
	shop.WantLive("a=1")
	if page, _ := shop.Insight.Audit(t.Context(), lin, record.AuditFilter{Limit: 10}); len(page.Entries) != 1 {
		t.Errorf("the audit has %d entries, want 1", len(page.Entries))
	}
}
