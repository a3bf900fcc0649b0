package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/shirou/gopsutil/v4/process"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/wire"
	"github.com/sluice-gateway/sluice/test/harness"
)

var _ = register("usage", "100,000 keys of a quota that are each used every second, through three instances", func(t harness.T) {
	const instances, seconds = 3, 40 // two folds, and 10 s of log that the next has yet to take
	keys := scaled(100_000)
	console := harness.StartConsole(t)
	console.Publish("paid", `limits: [{name: plan, desc: d, resource: api, key: ["header:X-User"], threshold: 1000000,
  algorithm: fixed-window, window: month, scope: cluster}]`)
	subject := &subject{Process: console.Process}
	consoleBefore, _ := subject.usage(t)
	databaseBefore, began := databaseCPU(t, console.Database), time.Now()
	read := make([]int64, instances)
	for second := range int64(seconds) {
		for i := range instances {
			report := wire.UsageReport{Sender: fmt.Sprint(i), N: second + 1, Batches: []wire.UsageBatch{everyKey(i, instances, keys, began)}}
			var down struct{ Seq int64 }
			console.API(http.MethodPost, "/apps/paid/usage/exchange", wire.UsageUp{Report: &report, After: &read[i]}, &down)
			read[i] = down.Seq
		}
		time.Sleep(time.Until(began.Add(time.Duration(second+1) * time.Second)))
	}
	consoleAfter, resident := subject.usage(t)
	// By the seconds of traffic, which a busy machine may have stretched.
	load, databaseLoad := 100*(consoleAfter-consoleBefore)/seconds, 100*(databaseCPU(t, console.Database)-databaseBefore)/seconds

	var usage record.Usage
	console.API(http.MethodGet, "/apps/paid/usage?key=customer-0000007", nil, &usage)
	var used int64
	for _, u := range usage.Limits {
		used += u.Used
	}
	if used != seconds {
		t.Fatalf("a key has used %d, want %d", used, seconds)
	}
	byName := timeLookup(console, "customer-0000007")
	byLabel := timeLookup(console, "sha256:"+strings.Repeat("0", 64)) // has no count, so the whole log is searched
	printTable("console CPU\tresident\tPostgreSQL CPU\treading one key\tan unknown hash\t",
		fmt.Sprintf("%.0f%% of a core\t%.0f MB\t%.0f%%\t%d ms\t%d ms\t%s",
			load, resident, databaseLoad, byName.Milliseconds(), byLabel.Milliseconds(), verdict(load, 25, "%")))
})

// timeLookup is the median time to read all that the page of a key shows.
func timeLookup(console *harness.Console, key string) time.Duration {
	times := make([]time.Duration, 5)
	for i := range times {
		asked := time.Now()
		console.API(http.MethodPost, "/apps/paid/usage/lookup", map[string]string{"key": key}, nil)
		times[i] = time.Since(asked)
	}
	slices.Sort(times)
	return times[len(times)/2]
}

// everyKey is one second of one instance, which has its part of the keys.
func everyKey(instance, instances, keys int, slot time.Time) wire.UsageBatch {
	b := wire.UsageBatch{Rule: "plan", Keep: (31 * 24 * time.Hour).Milliseconds()}
	spent := wire.Spent{Slot: slot.UnixMilli(), At: time.Now().UnixMilli(), Permits: 1}
	for i := instance; i < keys; i += instances {
		key := fmt.Sprintf("customer-%07d", i)
		sum := sha256.Sum256([]byte(key))
		copy(spent.Count[1:], sum[:])
		b.AddLabelled(spent, wire.UsageLabel{Key: key})
	}
	return b
}

// databaseCPU is the seconds that the server's processes for a database's open connections have used.
func databaseCPU(t harness.T, database string) (seconds float64) {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, database)
	check(t, "connect to PostgreSQL", err)
	defer conn.Close(ctx)
	rows, _ := conn.Query(ctx, `SELECT pid FROM pg_stat_activity WHERE datname = current_database()`)
	pids, err := pgx.CollectRows(rows, pgx.RowTo[int32])
	check(t, "list PostgreSQL's processes", err)
	for _, pid := range pids {
		if times, err := (&process.Process{Pid: pid}).Times(); err == nil { // or it has ended
			seconds += times.User + times.System
		}
	}
	return seconds
}
