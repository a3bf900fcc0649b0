package main

import (
	"context"
	_ "embed"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"regexp"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sluice-gateway/sluice/internal/console/store/pgtest"
	"github.com/sluice-gateway/sluice/internal/console/store/privatepg"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/test/harness"
)

var (
	//go:embed estate_audit.sql
	seedAudit string
	//go:embed estate_traffic.sql
	seedTraffic string
)

var (
	scale = flag.Float64("scale", 1, "multiplies the sizes in reads, ingest and stalled, from 0.1 to 10")
	keep  = flag.String("keep", "", "a `folder` in which reads keeps its database, so that the next run at that scale need not fill it")
	only  = new(regexp.Regexp)
)

func init() {
	flag.TextVar(only, "only", regexp.MustCompile(""), "a `pattern` for the rows of reads and ingest that are to be measured")
}

func scaled(usual int) int { return int(float64(usual) * min(max(*scale, 0.1), 10)) }

// estate is a console with a large shop's history. The app "big" has the most of everything.
type estate struct {
	*harness.Console
	t  harness.T
	db *pgx.Conn

	apps, rules, releases, entries, days int
}

// ruleDocument has a route and four limits for each five rules.
func ruleDocument(size int, threshold float64) json.RawMessage {
	var set rules.Set
	for i := range size / 5 {
		set.Routes = append(set.Routes, &rules.Route{
			Meta:  rules.Meta{Name: fmt.Sprint("route-", i), Desc: "One of the shop's services"},
			Match: rules.Match{Paths: []string{fmt.Sprintf("/service-%d/**", i)}}, Upstreams: []string{"http://127.0.0.1:9001"},
		})
	}
	for i := range size - len(set.Routes) {
		set.Limits = append(set.Limits, &rules.Limit{
			Meta:     rules.Meta{Name: fmt.Sprint("limit-", i), Desc: "Stops one account from scripting the sale"},
			Resource: set.Routes[i%len(set.Routes)].Name, Key: []rules.Key{"header:X-User-Id"}, Threshold: 50,
		})
	}
	set.Limits[0].Threshold = threshold
	return rules.EncodeJSON(&set)
}

func (e *estate) publish(app string, base int, document json.RawMessage) (version int) {
	var answer struct{ Version int }
	e.API(http.MethodPut, "/apps/"+app+"/rules", map[string]any{"baseVersion": base, "reason": "for the sale", "rules": document}, &answer)
	return answer.Version
}

func (e *estate) exec(sql string) {
	_, err := e.db.Exec(context.Background(), sql)
	check(e.t, "fill the database", err)
}

func (e *estate) number(sql string, args ...any) (n float64) {
	check(e.t, sql, e.db.QueryRow(context.Background(), sql, args...).Scan(&n))
	return n
}

func newEstate(t harness.T) *estate {
	e := &estate{
		Console: harness.StartConsoleOn(t, estateDatabase(t)), t: t,
		apps: scaled(200), releases: scaled(5000), entries: scaled(1_000_000), days: scaled(30),
		rules: min(scaled(10_000), 40_000), // about as many as a release can hold
	}
	fmt.Printf("%d apps; one has %d rules and %d releases; %d audit entries; %d days of traffic\n", e.apps, e.rules, e.releases, e.entries, e.days)
	var err error
	e.db, err = pgx.Connect(context.Background(), e.Database)
	check(t, "connect to the database", err)
	t.Cleanup(func() { _ = e.db.Close(context.Background()) })
	if e.versionOf("big") == 0 {
		e.fill()
	}
	if e.versionOf("big") <= e.releases {
		t.Fatalf("%s was filled only in part, or at a smaller scale: remove it", *keep)
	}
	if e.versionOf("paid") == 0 {
		e.fillPaid()
	}
	return e
}

func estateDatabase(t harness.T) string {
	if *keep == "" {
		return pgtest.URL(t)
	}
	server, err := privatepg.Start(context.Background(), *keep)
	check(t, "start PostgreSQL", err)
	t.Cleanup(func() { check(t, "stop PostgreSQL", server.Stop()) })
	return server.URL()
}

// versionOf is that of an app's live release, or 0.
func (e *estate) versionOf(app string) int {
	return int(e.number(`SELECT coalesce(max(version), 0) FROM apps WHERE name = $1`, app))
}

// fill sends the console one sample of each kind of history, and then multiplies those in SQL.
func (e *estate) fill() {
	e.publish("big", 0, ruleDocument(e.rules, 50))
	for i := range e.apps - 1 {
		e.publish(fmt.Sprint("app-", i), 0, ruleDocument(20, 50))
	}
	past, hour := connectStandIn(e.t, e.Console, "big", "past"), time.Now().Truncate(time.Hour).Unix()
	for _, sample := range []struct{ start, step, n int64 }{{hour - 3*3600 + 60, 1, 60}, {hour - 2*3600, 60, 60}, {hour - 23*3600, 3600, 23}} {
		var times []int64
		for i := range sample.n {
			times = append(times, sample.start+i*sample.step)
		}
		past.report(e.t, e.Console, 50, sample.step, times)
	}
	e.exec(fmt.Sprintf(`SET sample.hour = %d; SET sample.entries = %d; SET sample.releases = %d; SET sample.days = %d`, hour, e.entries, e.releases, e.days))
	e.exec(seedAudit)
	e.WaitUntil("the samples are rolled up", func() bool { return e.number(`SELECT count(*) FROM traffic_inbox`) == 0 })
	e.exec(seedTraffic)
	e.exec(`VACUUM ANALYZE`)
	e.publish("big", e.releases, ruleDocument(e.rules, 60))
}

// disk says what one series with traffic in every second takes, indexes included.
func (e *estate) disk() []string {
	rows, total := []string{"disk for one series\t\t"}, 0.0
	size := func(table string) (bytes, rows float64) {
		return e.number(`SELECT coalesce(sum(pg_total_relation_size(relid)), pg_total_relation_size($1::text)) FROM pg_partition_tree($1::text)`, table),
			e.number(`SELECT count(*) FROM ` + table)
	}
	for _, tier := range []struct {
		table, kept string
		rows        float64
	}{{"traffic_seconds", "24 hours of seconds", 24 * 60}, {"traffic_minutes", "30 days of minutes", 30 * 24}, {"traffic_hours", "13 months of hours", 396}} {
		bytes, n := size(tier.table)
		total += bytes / n * tier.rows
		rows = append(rows, fmt.Sprintf("  %s\t%.2f MB\t", tier.kept, bytes/n*tier.rows/1e6))
	}
	rows = append(rows, fmt.Sprintf("  in all\t%.2f MB\t", total/1e6))
	refusals, n := size("refusals")
	audit, entries := size("audit")
	changes, _ := size("audit_changes")
	keys, _ := size("top_keys")
	return append(rows, fmt.Sprintf("a week of hot keys for one limit\t%.2f MB\t", keys/3/1e6), fmt.Sprintf("%.0f refusals\t%.0f MB\t", n, refusals/1e6), fmt.Sprintf("%.0f audit entries\t%.0f MB\t", entries, (audit+changes)/1e6))
}
