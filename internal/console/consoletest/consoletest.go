// Package consoletest puts a console's services together for their tests, on a real database and without HTTP.
package consoletest

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/console/delivery"
	"github.com/sluice-gateway/sluice/internal/console/insight"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/console/traffic"
	"github.com/sluice-gateway/sluice/internal/console/uplink"
	"github.com/sluice-gateway/sluice/internal/nacos"
)

// A Console is the services of one console. Its helpers work on the app "shop".
type Console struct {
	Store   *store.Store
	Traffic *traffic.Service
	Control *control.Service
	Insight *insight.Service
	Uplink  *uplink.Service
	// Stop ends the background work and closes the database. The end of the test does so too.
	Stop func()

	t testing.TB
}

// Open returns a console that runs nothing in the background. n may be nil.
func Open(t testing.TB, database string, n *nacos.Client) Console {
	t.Helper()
	db, err := store.Open(t.Context(), database)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(db.Close)
	counts := traffic.New(db, traffic.Retention{Seconds: time.Hour, Minutes: time.Hour, Hours: time.Hour})
	changes, err := control.New(t.Context(), db, counts, n)
	if err != nil {
		t.Fatal(err)
	}
	return Console{
		Store: db, Traffic: counts, Control: changes, Insight: insight.New(changes, db, counts), Uplink: uplink.New(changes, db, counts),
		Stop: db.Close, t: t,
	}
}

// Start returns a running console. n may be nil.
func Start(t testing.TB, database string, n *nacos.Client) Console {
	t.Helper()
	c := Open(t, database, n)
	ctx, cancel := context.WithCancel(t.Context())
	var workers sync.WaitGroup
	workers.Go(func() { c.Traffic.Run(ctx) })
	workers.Go(func() { c.Control.Run(ctx) })
	workers.Go(func() { c.Uplink.Run(ctx) })
	if n != nil {
		workers.Go(func() { delivery.New(c.Control, c.Store, n).Run(ctx) })
	}
	c.Stop = sync.OnceFunc(func() {
		cancel()
		workers.Wait()
		c.Store.Close()
	})
	t.Cleanup(c.Stop)
	return c
}

// Eventually waits for done, and fails the test if a minute is not enough.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}
