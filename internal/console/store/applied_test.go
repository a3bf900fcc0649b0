package store_test

import (
	"database/sql"
	"testing"

	"github.com/pressly/goose/v3"

	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/console/store/pgtest"
	"github.com/sluice-gateway/sluice/migrations"
)

func TestAnUpgradeFindsTheLastApplyOfEachApp(t *testing.T) {
	type release struct{ actor, via, action string }
	var (
		job       = release{"ci", "deploy", "publish"}
		page      = release{"lin", "", "publish"}
		script    = release{"lin", "laptop", "publish"}
		bootstrap = release{"bootstrap", "", "publish"}
	)
	apps := map[string]struct {
		releases []release
		want     int64
	}{
		"only-pages":      {[]release{page, page}, 0},
		"then-a-page":     {[]release{job, page, job, page}, 3},
		"then-a-rollback": {[]release{job, job, {"ci", "deploy", "rollback"}}, 2},
		"then-a-script":   {[]release{job, script, job, job, script}, 4},
		"one-of-each":     {[]release{job, script}, 1},
		"bootstrap":       {[]release{bootstrap, bootstrap, page}, 2},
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
	for name, app := range apps {
		must(old.Exec(`INSERT INTO apps (name) VALUES ($1)`, name))
		for i, r := range app.releases {
			must(old.Exec(`INSERT INTO audit (actor, via, action, app_id, version, subject, reason, changes)
				SELECT $2, $3, $4, id, $5, '', 'a test', 0 FROM apps WHERE name = $1`, name, r.actor, r.via, r.action, i+1))
		}
	}

	db, err := store.Open(t.Context(), database)
	must(nil, err)
	defer db.Close()
	for name, app := range apps {
		stored, err := db.App(t.Context(), name)
		must(nil, err)
		last, err := db.AppliedFile(t.Context(), stored.ID)
		if err != nil || last != (store.AppliedFile{Version: app.want}) {
			t.Errorf("%s was last applied as %+v, %v; want version %d", name, last, err, app.want)
		}
	}
}
