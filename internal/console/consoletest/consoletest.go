// Package consoletest puts a console's services together for their tests, on a real database and without HTTP.
package consoletest

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/console/insight"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/console/traffic"
	"github.com/sluice-gateway/sluice/internal/nacos"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// A Console is the services of one console.
type Console struct {
	Store   *store.Store
	Traffic *traffic.Service
	Control *control.Service
	Insight *insight.Service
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
	return Console{Store: db, Traffic: counts, Control: changes, Insight: insight.New(changes, db, counts)}
}

// Run starts the console's background work. It ends with the test or at stop, which also closes the database.
func (c Console) Run(t testing.TB) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var workers sync.WaitGroup
	workers.Go(func() { c.Traffic.Run(ctx) })
	workers.Go(func() { c.Control.Run(ctx) })
	stop = sync.OnceFunc(func() {
		cancel()
		workers.Wait()
		c.Store.Close()
	})
	t.Cleanup(stop)
	return stop
}

// Attach connects an instance of the app "shop" until the test ends.
func (c Console) Attach(t testing.TB, id string, status wire.Status) *control.Link {
	t.Helper()
	link, err := c.Control.Attach(t.Context(), record.Actor{InstanceOf: "shop"}, "shop", false)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(link.Close)
	if _, err := link.Greet(t.Context(), wire.Up{Hello: &wire.Hello{ID: id, Boot: "boot-" + id}, Status: &status}); err != nil {
		t.Fatal(err)
	}
	return link
}
