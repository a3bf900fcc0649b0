package store_test

import (
	"database/sql"
	"testing"

	"github.com/pressly/goose/v3"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/console/store/pgtest"
	"github.com/sluice-gateway/sluice/migrations"
)

func TestReasonsThatWereStoredAsEnglishGetTheirCodes(t *testing.T) {
	const lost = ", which is newer than release 3 in the database. Who made the changes between them, and why, is lost."
	newer := func(r record.Remark) record.Remark { return r.And(record.NewerThanStored, 3) }
	reasons := map[string]record.Remark{
		"Its time is up: a\nb":                                                 record.Say(record.TimeIsUp, "a\nb"),
		"Its end came before it could start.":                                  record.Say(record.EndCameFirst),
		"It could not start, and changed nothing: why":                         record.Say(record.CouldNotStart, "why"),
		"Its changes to shop could not be taken back, and stay: why":           record.Say(record.CouldNotEnd, "shop", "why"),
		"9 of 20 requests to pay were refused, which is over the guard's 20%.": record.Say(record.TooManyRefused, 9, 20, "pay", "20%"),
		"9 of 20 requests to pay failed, which is over the guard's 0.5%.":      record.Say(record.TooManyFailed, 9, 20, "pay", "0.5%"),
		"Traffic stayed within the guard's bounds.":                            record.Say(record.WithinBounds),
		"The guard saw too few requests to judge.":                             record.Say(record.TooFewRequests),
		"something else": nil,

		"Nacos held release 5" + lost: newer(record.Say(record.HeldByNacos, 5)),
		"A console held release 5" + lost + " What was published since the restore is kept.": newer(
			record.Say(record.HeldByConsole, 5)).And(record.NewerEditsKept),
		"Instance a-1 held release 5" + lost + " What was published since the restore does not fit these rules, and is undone.": newer(
			record.Say(record.HeldByInstance, "a-1", 5)).And(record.NewerEditsUndone),
	}
	must := func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	database := pgtest.URL(t)
	old, err := sql.Open("pgx", database)
	must(nil, err)
	defer old.Close()
	provider, err := goose.NewProvider(goose.DialectPostgres, old, migrations.FS)
	must(nil, err)
	must(provider.UpTo(t.Context(), 7))
	for reason := range reasons {
		must(old.Exec(`INSERT INTO audit (actor, via, action, subject, reason, changes)
			SELECT actor, '', 'end-plan', '', $1, 0 FROM unnest(ARRAY['sluice', 'lin']) actor`, reason))
	}
	must(old.Exec(`INSERT INTO plans (id, turn, name, state, open, apps, plan, amendments, trails)
		VALUES (1, 1, '', 'ended', false, '{}', '{"id": 1, "closedBy": "sluice", "note": "Its time is up: sale"}', '{}', '{}')`))

	db, err := store.Open(t.Context(), database)
	must(nil, err)
	defer db.Close()
	entries, err := db.Audit(t.Context(), record.AuditFilter{Limit: 100}, store.AuditScope{Team: true})
	if err != nil || len(entries) != 2*len(reasons) {
		t.Fatalf("got %d entries, %v", len(entries), err)
	}
	for _, e := range entries {
		want := reasons[e.Reason]
		if e.Actor != record.System.Name {
			want = nil
		}
		if e.Remark.Chinese() != want.Chinese() {
			t.Errorf("%s's %q became %v, want %v", e.Actor, e.Reason, e.Remark, want)
		}
	}
	p, err := db.Plan(t.Context(), 1)
	if err != nil || p.Remark.English() != p.Note {
		t.Errorf("the plan is %+v, %v", p, err)
	}
	if _, err := old.Exec(`UPDATE audit SET reason = 'x'`); err == nil {
		t.Error("the audit is no longer append-only")
	}
}
