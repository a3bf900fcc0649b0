// Package formats guards what users have stored. Each folder in testdata holds a
// database, an instance's data folder and a rule file as one release of Sluice
// left them, with the answers that its API gave. Never edit or remove one.
package formats

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sluice-gateway/sluice/internal/console/store/pgtest"
	"github.com/sluice-gateway/sluice/test/harness"
)

// The contents of a fixture's folder.
const (
	databaseFile = "database.sql"
	instanceData = "instance"
	ruleFile     = "rules.yaml"
	recordFile   = "recorded.json"
)

const password = "correct horse battery"

// recorded is what a fixture's maker knew.
type recorded struct {
	Time          time.Time
	InstanceToken string
	Answers       map[string]any // by path below /api/v1
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func eachFixture(t *testing.T, test func(t *testing.T, dir string, r recorded)) {
	t.Parallel()
	records := must(filepath.Glob(filepath.Join("testdata", "*", recordFile)))
	if len(records) == 0 {
		t.Fatal("there are no fixtures")
	}
	for _, path := range records {
		t.Run(filepath.Base(filepath.Dir(path)), func(t *testing.T) {
			t.Parallel()
			var r recorded
			if err := json.Unmarshal(must(os.ReadFile(path)), &r); err != nil {
				t.Fatal(err)
			}
			test(t, filepath.Dir(path), r)
		})
	}
}

// restore starts a console on the fixture's database, and keeps its traffic however old it is.
func restore(t *testing.T, dir string, r recorded) *harness.Console {
	database := pgtest.URL(t)
	conn := must(pgx.Connect(t.Context(), database))
	defer conn.Close(t.Context())
	if _, err := conn.Exec(t.Context(), string(must(os.ReadFile(filepath.Join(dir, databaseFile))))); err != nil {
		t.Fatal(err)
	}
	return harness.StartConsoleOn(t, database, "--keep-hours", (time.Since(r.Time).Abs() + 10_000*time.Hour).String())
}

func startStoredGateway(t *testing.T, dir, console string, r recorded) *harness.Gateway {
	data := t.TempDir()
	if err := os.CopyFS(data, os.DirFS(filepath.Join(dir, instanceData))); err != nil {
		t.Fatal(err)
	}
	g := harness.StartGateway(t, "--data", data, "--app", "shop", "--console", console, "--token", r.InstanceToken)
	g.WaitReady()
	return g
}

func wantSoldOut(t *testing.T, g *harness.Gateway) {
	t.Helper()
	if got := g.Get("/closed"); got.Status != http.StatusGone || got.Body != "Sold out" {
		t.Errorf("the stored rules are not in force: %+v", got)
	}
}

// lost returns the first part of old that now lacks or has changed. New fields are no loss.
func lost(old, now any) string {
	switch old := old.(type) {
	case map[string]any:
		now, _ := now.(map[string]any)
		for name, value := range old {
			if where := lost(value, now[name]); where != "" {
				return "." + name + where
			}
		}
	case []any:
		now, _ := now.([]any)
		if len(now) != len(old) {
			return fmt.Sprintf(" had %d entries and has %d", len(old), len(now))
		}
		for i := range old {
			if where := lost(old[i], now[i]); where != "" {
				return fmt.Sprintf("[%d]%s", i, where)
			}
		}
	default:
		if !reflect.DeepEqual(old, now) {
			return fmt.Sprintf(" was %v and is %v", old, now)
		}
	}
	return ""
}

func TestAStoredDatabaseGivesTheSameAnswers(t *testing.T) {
	eachFixture(t, func(t *testing.T, dir string, r recorded) {
		c := restore(t, dir, r)
		for path, old := range r.Answers {
			var now any
			c.API(http.MethodGet, path, nil, &now)
			if where := lost(old, now); where != "" {
				t.Errorf("in %s, %s", path, where)
			}
		}
		form := url.Values{"name": {"lin"}, "password": {password}}.Encode()
		if got := harness.Send(t, http.MethodPost, c.URL+"/login", form, "Content-Type: application/x-www-form-urlencoded"); got.Status != http.StatusSeeOther {
			t.Errorf("a stored password no longer logs in: %d", got.Status)
		}
		c.WaitUntil("the temporary change that was running ends", func() bool {
			return strings.Contains(c.Run("get", "--app", "sale").Stdout, "threshold: 100\n")
		})
	})
}

func TestAStoredInstanceStartsAloneAndRejoinsItsConsole(t *testing.T) {
	eachFixture(t, func(t *testing.T, dir string, r recorded) {
		c := restore(t, dir, r)
		c.Stop()
		g := startStoredGateway(t, dir, c.URL, r)
		if got := g.Get("/counted"); got.Header.Get("X-RateLimit-Limit") != "3" {
			t.Errorf("the snapshot is not in force: %+v", got)
		}
		if _, hasTiers := r.Answers["/apps/shop/tiers"]; hasTiers {
			if got := g.Get("/metered?customer=ann"); got.Header.Get("X-RateLimit-Limit") != "1000" {
				t.Errorf("the stored tier table is not in force: %+v", got)
			}
		}
		c.Restart()
		// Counts that are over a day late are filed under the oldest second that takes them.
		since := time.Now().Add(-26 * time.Hour).UTC().Format(time.RFC3339)
		c.WaitUntil("the counts that the instance had saved arrive", func() bool {
			var chart struct{ Points []struct{ Block int } }
			c.API(http.MethodGet, "/apps/shop/traffic?step=3600&rule=shut&from="+since, nil, &chart)
			blocks := 0
			for _, point := range chart.Points {
				blocks += point.Block
			}
			return blocks == unsentRefusals
		})
		wantSoldOut(t, g)
		c.WaitApplied("shop", c.Publish("shop", `limits: [{name: new, desc: Signed with the stored key, resource: "*", threshold: 1}]`), 1)
	})
}

func TestAStoredRuleFileMeansTheSame(t *testing.T) {
	eachFixture(t, func(t *testing.T, dir string, r recorded) {
		file := filepath.Join(dir, ruleFile)
		g := harness.StartGateway(t, "--rules", file)
		g.WaitReady()
		wantSoldOut(t, g)
		if got := restore(t, dir, r).Run("diff", "--app", "shop", "--exit-code", file); got.Code != 0 {
			t.Errorf("the file differs from the release that was made of it: %+v", got)
		}
	})
}
