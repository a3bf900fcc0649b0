package nacostest

import (
	"cmp"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	api "github.com/nacos-group/nacos-sdk-go/v2/api/grpc"
	"google.golang.org/grpc"

	"github.com/sluice-gateway/sluice/internal/nacos"
)

// Fake serves configuration and naming over Nacos's own protocol, on loopback. Like
// Alibaba's server it demands a login, refuses a stale compare-and-swap and bad
// names, and shows a write to readers only after a lag. As on MySQL, it stores no
// character of four bytes.
type Fake struct {
	config nacos.Config

	mu       sync.Mutex
	down     bool
	muted    bool
	lag      time.Duration
	token    string
	auth     Auth
	logins   int
	sessions int
	troubles map[string]Trouble // by data ID
	entries  map[entryKey]*entry
	services map[serviceKey][]json.RawMessage // what readers get
	peers    map[string]*peer                 // by remote address
}

// Auth is how the fake treats logins and tokens.
type Auth struct {
	Off      bool          // requests need no token
	Status   int           // of every login, which then fails; 0 for one that works
	ReadOnly bool          // the user may register no instance
	OnlyV3   bool          // the older login is gone
	Lifetime time.Duration // that a token is said to have
}

// Trouble is what becomes of each publish of one data ID.
type Trouble int

// The troubles.
const (
	NoTrouble Trouble = iota
	Refused
	Unanswered
)

// TLS gives each port's settings, or nil for none.
type TLS struct{ HTTP, GRPC *tls.Config }

type entryKey struct{ Tenant, Group, DataID string }

type entry struct {
	history []string // "" is a deletion
	visible string   // what readers get
}

func (e *entry) stored() string {
	if len(e.history) == 0 {
		return ""
	}
	return e.history[len(e.history)-1]
}

// NewFake starts a fake that ends with the test.
func NewFake(t testing.TB) *Fake {
	t.Helper()
	return NewFakeWithTLS(t, TLS{})
}

// NewFakeWithTLS is NewFake with TLS on either port. Its Config does not say so.
func NewFakeWithTLS(t testing.TB, secured TLS) *Fake {
	t.Helper()
	httpPort, grpcPort := listenOnPair(t)
	if secured.HTTP != nil {
		httpPort = tls.NewListener(httpPort, secured.HTTP)
	}
	if secured.GRPC != nil {
		grpcPort = tls.NewListener(grpcPort, secured.GRPC)
	}
	f := &Fake{
		config: nacos.Config{Addr: httpPort.Addr().String(), Group: nacos.DefaultGroup, Username: "sluice", Password: rand.Text()},
		lag:    50 * time.Millisecond, token: rand.Text(),
		entries: map[entryKey]*entry{}, peers: map[string]*peer{}, troubles: map[string]Trouble{},
		services: map[serviceKey][]json.RawMessage{},
	}
	login := &http.Server{Handler: http.HandlerFunc(f.login), ReadHeaderTimeout: time.Minute}
	rpc := grpc.NewServer(grpc.MaxRecvMsgSize(10 << 20))
	api.RegisterRequestServer(rpc, protocol{f})
	api.RegisterBiRequestStreamServer(rpc, protocol{f})
	var serving sync.WaitGroup
	serving.Go(func() { _ = login.Serve(httpPort) })
	serving.Go(func() { _ = rpc.Serve(grpcPort) })
	t.Cleanup(func() {
		login.Close()
		rpc.Stop()
		serving.Wait()
	})
	return f
}

// Config returns the settings that reach the fake.
func (f *Fake) Config() nacos.Config { return f.config }

// Client returns a client of the fake, which is closed when the test ends.
func (f *Fake) Client(t testing.TB) *nacos.Client {
	t.Helper()
	return Dial(t, f.config)
}

// SetDown starts an outage, which drops all connections, or ends it.
func (f *Fake) SetDown(down bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.down = down; down {
		for addr, p := range f.peers {
			p.drop()
			delete(f.peers, addr)
		}
	}
}

// SetLag sets how long later writes stay hidden from readers. It starts at 50 ms.
func (f *Fake) SetLag(lag time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.lag = lag
}

// LosePushes stops the fake from telling listeners about changes.
func (f *Fake) LosePushes() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.muted = true
}

// RevokeTokens acts as a change of the server's signing key does.
func (f *Fake) RevokeTokens() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.token = rand.Text()
}

// SetAuth changes how logins and tokens are treated.
func (f *Fake) SetAuth(auth Auth) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.auth = auth
}

// SetTrouble spoils later publishes of dataID.
func (f *Fake) SetTrouble(dataID string, trouble Trouble) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.troubles[dataID] = trouble
}

// Counts says how many logins have been tried, and how many sessions opened.
func (f *Fake) Counts() (logins, sessions int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.logins, f.sessions
}

// Set writes as someone in Nacos's own console would, even during an outage. Content "" deletes.
func (f *Fake) Set(dataID, content string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.write(entryKey{"", f.config.Group, dataID}, content)
}

// History returns everything stored under dataID, oldest first, with no lag.
func (f *Fake) History(dataID string) []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.entry(entryKey{"", f.config.Group, dataID}).history)
}

func (f *Fake) entry(k entryKey) *entry {
	f.entries[k] = cmp.Or(f.entries[k], &entry{})
	return f.entries[k]
}

func (f *Fake) write(k entryKey, content string) {
	e := f.entry(k)
	e.history = append(e.history, content)
	time.AfterFunc(f.lag, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		if e.visible == e.stored() {
			return
		}
		e.visible = e.stored()
		for _, p := range f.peers {
			if p.listening[k] && !f.muted {
				p.notify(k)
			}
		}
	})
}

func (f *Fake) login(w http.ResponseWriter, r *http.Request) {
	username, password := r.PostFormValue("username"), r.PostFormValue("password")
	f.mu.Lock()
	defer f.mu.Unlock()
	f.logins++
	served := r.URL.Path == "/nacos/v3/auth/user/login" || r.URL.Path == "/nacos/v1/auth/users/login" && !f.auth.OnlyV3
	switch {
	case f.down:
		w.WriteHeader(http.StatusServiceUnavailable)
	case f.auth.Status != 0:
		w.WriteHeader(f.auth.Status)
	case !served:
		http.NotFound(w, r)
	case username != f.config.Username || password != f.config.Password:
		http.Error(w, "user not found!", http.StatusForbidden)
	default:
		lifetime := cmp.Or(f.auth.Lifetime, 5*time.Hour)
		_ = json.NewEncoder(w).Encode(map[string]any{"accessToken": f.token, "tokenTtl": int(lifetime.Seconds())})
	}
}
