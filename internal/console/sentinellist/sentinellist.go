// Package sentinellist turns a release into the lists that Sentinel's Java clients read from Nacos,
// one for each type of rule. Package control checks edits against them, and package delivery sends them.
package sentinellist

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"sync"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/console/traffic/poller"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/sentinel"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// A Release is one release as an app's Java clients get it.
type Release struct {
	sentinel.Exported
	Target  sentinel.Target
	Refused error // about rules that came in while the app was being bound
	// Loaded is what a Java client makes of the lists.
	Loaded   func() (sentinel.Loaded, error)
	snapshot *store.Snapshot
}

// Digest names the content of all the release's lists.
func (r *Release) Digest() (all string) {
	for _, typ := range r.Target.Types() {
		all += Digest(typ, string(r.JSON[typ]))
	}
	return all
}

// Export gives the lists as any Nacos can store them.
func Export(target sentinel.Target, set *rules.Set) (sentinel.Exported, error) {
	exported, err := target.Export(set)
	for typ, list := range exported.JSON {
		exported.JSON[typ] = wire.EscapeWide(list)
	}
	return exported, err
}

// Digest names the content of one list. It is also the ID of an outside edit.
func Digest(typ sentinel.Type, content string) string {
	sum := sha256.Sum256([]byte(string(typ) + "\n" + content))
	return hex.EncodeToString(sum[:8])
}

// Cache remembers two releases of each app, as instances are compared with the live
// release and with the one that they ran before.
type Cache struct {
	read     SnapshotReader
	releases sync.Map // cacheKey to *Release
}

// A SnapshotReader returns the rules of one release.
type SnapshotReader func(ctx context.Context, app record.App, version int64) (*store.Snapshot, error)

type cacheKey struct {
	appID int64
	live  bool
}

// NewCache returns an empty Cache.
func NewCache(read SnapshotReader) *Cache { return &Cache{read: read} }

// Live returns the live release of a bound app.
func (c *Cache) Live(ctx context.Context, b store.Bound) (*Release, error) {
	return c.at(ctx, b, b.App.Version)
}

// JavaRelease returns a release of a bound app, for the poller to look for on its instances.
func (c *Cache) JavaRelease(ctx context.Context, b store.Bound, version int64) (poller.Release, error) {
	r, err := c.at(ctx, b, version)
	if err != nil {
		return poller.Release{}, err
	}
	return poller.Release{Version: r.snapshot.Version, Seq: r.snapshot.Seq, Set: r.snapshot.Set, Loaded: r.Loaded}, nil
}

func (c *Cache) at(ctx context.Context, b store.Bound, version int64) (*Release, error) {
	key := cacheKey{appID: b.App.ID, live: version == b.App.Version}
	if cached, ok := c.releases.Load(key); ok {
		r := cached.(*Release)
		// After a restore of the database, another release can have the live one's version.
		same := r.snapshot.Version == version && (!key.live || r.snapshot.Seq == b.App.Seq)
		if same && r.Target == b.Target() {
			return r, nil
		}
	}
	snapshot, err := c.read(ctx, b.App, version)
	if err != nil {
		return nil, err
	}
	r := &Release{snapshot: snapshot, Target: b.Target()}
	r.Exported, r.Refused = Export(r.Target, snapshot.Set)
	r.Loaded = sync.OnceValues(func() (sentinel.Loaded, error) { return r.Target.Load(r.JSON) })
	c.releases.Store(key, r)
	return r, nil
}
