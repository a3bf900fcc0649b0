package traffic

import (
	"context"
	"hash/maphash"
	"log/slog"
	"maps"
	"sync"

	"github.com/sluice-gateway/sluice/internal/console/store"
)

// Each instance bounds its own resources, but a fleet's may all differ, as when their names hold IDs.
const (
	// maxCharted is how many of an app's resources have series of their own, besides those that rules name.
	maxCharted = 20_000
	// A resource loses its place after this many seconds without traffic.
	placeKept = 10 * minute
)

// places says which resources this console charts apart.
type places struct {
	mu    sync.Mutex
	seed  maphash.Seed
	apps  map[int64]*appPlaces
	swept int64
}

type appPlaces struct {
	lastSeen map[uint64]int64 // by the hash of a name, which may be long
	warned   int64
}

func newPlaces() *places { return &places{seed: maphash.MakeSeed(), apps: map[int64]*appPlaces{}} }

// take reports whether a resource has a place, and gives it one if there is room. If not, it says when a warning is due.
func (p *places) take(appID int64, name []byte, now int64) (placed, warn bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if now-p.swept >= minute {
		p.sweep(now)
	}
	app := p.apps[appID]
	if app == nil {
		app = &appPlaces{lastSeen: map[uint64]int64{}}
		p.apps[appID] = app
	}
	hash := maphash.Bytes(p.seed, name)
	if _, has := app.lastSeen[hash]; has || len(app.lastSeen) < maxCharted {
		app.lastSeen[hash] = now
		return true, false
	}
	if warn = now-app.warned >= hour; warn {
		app.warned = now
	}
	return false, warn
}

func (p *places) sweep(now int64) {
	p.swept = now
	maps.DeleteFunc(p.apps, func(_ int64, app *appPlaces) bool {
		maps.DeleteFunc(app.lastSeen, func(_ uint64, seen int64) bool { return now-seen >= placeKept })
		return len(app.lastSeen) == 0
	})
}

// charting decides for one flush which resources are charted apart. It reads an app's rules only once its places are all taken.
type charting struct {
	places *places
	tx     store.Traffic
	now    int64
	ruled  map[int64]store.RuledResources
	err    error // of such a read
}

func (c *charting) isApart(ctx context.Context, appID int64, name []byte) bool {
	placed, warn := c.places.take(appID, name, c.now)
	if placed {
		return true
	}
	ruled, read := c.ruled[appID]
	if !read && c.err == nil {
		ruled, c.err = c.tx.RuledResources(ctx, appID)
		c.ruled[appID] = ruled
	}
	if warn {
		slog.Warn("an app has too many resources to chart; further ones count as (other) unless a rule names them",
			"app", ruled.App, "limit", maxCharted)
	}
	return ruled.Names[string(name)]
}
