package control_test

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/consoletest"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/console/store/pgtest"
	"github.com/sluice-gateway/sluice/internal/fault"
)

func TestAnOlderConsoleHoldsUpANewKeyAndNeverSignsAfterIt(t *testing.T) {
	database := pgtest.URL(t)
	c := consoletest.Start(t, database, nil)
	c.MustPublish(0, consoletest.Only(consoletest.Limit("a", 1)))
	older, err := pgx.Connect(t.Context(), database)
	if err != nil {
		t.Fatal(err)
	}
	defer older.Close(t.Context())
	const publish = `UPDATE apps SET version = version, seq = seq, envelope = envelope`
	for _, statement := range []string{publish, `LISTEN releases`} { // as such a console words them
		if _, err := older.Exec(t.Context(), statement); err != nil {
			t.Fatal(err)
		}
	}
	replace := func() error {
		_, err := c.Control.ReplaceKey(t.Context(), consoletest.Admin, record.KeyReplacement{Reason: "leaked", CutOff: true})
		return err
	}
	if err := replace(); !fault.Is(err, fault.Conflict) || !strings.Contains(err.Error(), "older Sluice") {
		t.Errorf("while an older console listens: %v", err)
	}

	if _, err := older.Exec(t.Context(), `UNLISTEN releases`); err != nil { // it is out of sight for a while
		t.Fatal(err)
	}
	if err := replace(); err != nil {
		t.Fatal(err)
	}
	if _, err := older.Exec(t.Context(), publish); err == nil || !strings.Contains(err.Error(), "signing key has been replaced") {
		t.Errorf("a release under the old key: %v", err)
	}
	c.MustPublish(control.Live, consoletest.Only(consoletest.Limit("a", 2)))
}
