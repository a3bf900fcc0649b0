package uplink

import (
	"sync"

	"github.com/sluice-gateway/sluice/internal/console/store"
)

// feed holds the newest envelope of each app that has an instance connected here.
// Instances read at their own pace, so a slow one holds up no other.
type feed struct {
	mu     sync.Mutex
	topics map[int64]*topic
	signer func() string // the key that signs now
}

type topic struct {
	live      store.Sealed
	replaced  chan struct{} // closed when live is
	overtaken store.Sealed  // gave way to a release whose version is no higher, which takes a restored database
	followers int
}

func (f *feed) follow(appID int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.topics == nil {
		f.topics = map[int64]*topic{}
	}
	if f.topics[appID] == nil {
		f.topics[appID] = &topic{replaced: make(chan struct{})}
	}
	f.topics[appID].followers++
}

func (f *feed) unfollow(appID int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.topics[appID].followers--; f.topics[appID].followers == 0 {
		delete(f.topics, appID)
	}
}

// peek returns a copy of an app's topic, which is zero if nobody follows it.
func (f *feed) peek(appID int64) topic {
	f.mu.Lock()
	defer f.mu.Unlock()
	if t := f.topics[appID]; t != nil {
		return *t
	}
	return topic{}
}

// offer takes a release that is newer, or is the first under a new key. One under an old key has been signed anew meanwhile.
func (f *feed) offer(appID int64, sealed store.Sealed) {
	f.mu.Lock()
	defer f.mu.Unlock()
	t := f.topics[appID]
	switch {
	case t == nil || sealed.Signer != f.signer():
		return
	case sealed.Signer != t.live.Signer:
		t.overtaken = store.Sealed{}
	case sealed.Seq <= t.live.Seq:
		return
	case sealed.Version <= t.live.Version:
		t.overtaken = t.live
	}
	close(t.replaced)
	t.live, t.replaced = sealed, make(chan struct{})
}
