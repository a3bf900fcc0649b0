// Package agent keeps an instance's rules current, and reports what they did.
// A release is put in force first and saved afterwards, and no request waits on
// either. While the console and Nacos are both away the last good set keeps
// serving, but for temporary changes, which end on time. Up to an hour of counts
// waits for the console.
//
// Rules arrive by uplink.go, nacos.go or rulefile.go. release.go checks and
// enforces signed ones, canary.go picks their side, ends.go ends their temporary changes,
// and snapshot.go saves them in the instance's folder (folder.go). Counts leave by counting.go,
// backlog.go and uplink.go; unsent.go, spent.go and successor.go carry them over a restart.
// peers.go counts the app's instances in Nacos, joining.go waits for them to make room, and
// alone.go says which limits an instance cannot share.
// trust.go follows the signing key. The tier table comes by tiers.go, and tierfile.go saves it.
package agent

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/token"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// The kinds of instance.
const (
	Gateway     = wire.GatewayKind
	Decide      = wire.DecideKind
	Service     = "service"
	TokenServer = wire.TokenServerKind
)

// Config says where an instance gets its rules and what enforces them.
type Config struct {
	App     string
	Kind    string
	Address string // where it serves, for the console to show
	Labels  wire.Labels

	Console  string // a URL
	Token    string
	Nacos    Source
	Trust    string // if set, the signing key to start from, in place of the console's word
	RuleFile string // if set, the only source of rules
	DataDir  string
	// FallbackFile has the rules to enforce while there is no release.
	FallbackFile string
	// RedisInUse is nil without Redis.
	RedisInUse func() wire.RedisInUse

	JWTSecret string // verifies tokens that no JWKS does

	Engine *engine.Engine
	// Enforce puts a set in force, whole or not at all. Calls never overlap.
	Enforce func(*rules.Set) error
	// States, if set, lists what the front has to say of rules, beside the engine.
	States func() []wire.RuleState
	Log    *slog.Logger
}

// Agent is a running instance.
type Agent struct {
	cfg   Config
	log   *slog.Logger
	hello wire.Hello

	applying      sync.Mutex // held while a release goes into force; taken before mu
	lastFromNacos []byte     // to open again once the key is known

	mu       sync.Mutex // guards current
	current  state
	changed  chan struct{} // wakes the uplink
	counted  chan struct{} // so does this, each second
	unsaved  chan struct{} // wakes keepSaved
	released chan struct{} // wakes keepTiers
	ready    chan struct{}

	folder          *folder // after Start, only keepSaved uses these three
	savedKey        ed25519.PublicKey
	savedHandoverTo ed25519.PublicKey

	spentIn     *folder     // nil if there was none at the start
	savingSpent sync.Mutex  // orders the writers of its file
	handedOver  atomic.Bool // a successor has the counts

	tokens *token.Authority
	usage  usageLink

	peersDeadline    atomic.Pointer[time.Time] // for Nacos's first count
	arrived          atomic.Pointer[arrival]
	hasEarlierCounts bool // from the folder
	isSuccessor      bool // to one that drains, whose room it takes

	backlog      backlog
	unsent       *unsentLog // nil without a console or a folder
	connected    atomic.Bool
	metConsole   atomic.Bool   // in this run
	triedConsole chan struct{} // has a value once a first dial has succeeded or failed
	shutOut      atomic.Bool   // the console refused the token at the last try

	serving    context.Context // ends at Withdraw
	drain      context.CancelFunc
	registered sync.WaitGroup
	closing    atomic.Bool
	stop       func()
}

func launch(cfg Config) (*Agent, error) {
	if err := cfg.check(); err != nil {
		return nil, err
	}
	host, _ := os.Hostname() // only for people to read
	a := &Agent{
		cfg:      cfg,
		log:      cmp.Or(cfg.Log, slog.Default()).With("app", cfg.App),
		hello:    wire.Hello{Boot: rand.Text(), Run: rand.Text(), Kind: cfg.Kind, Host: host, Address: cfg.Address},
		current:  state{problems: map[string]string{}},
		changed:  make(chan struct{}, 1),
		counted:  make(chan struct{}, 1),
		unsaved:  make(chan struct{}, 1),
		released: make(chan struct{}, 1),
		ready:    make(chan struct{}),

		triedConsole: make(chan struct{}, 1),
	}
	a.serving, a.drain = context.WithCancel(context.Background())
	if cfg.Trust != "" {
		key, err := wire.ParseKey(cfg.Trust)
		if err != nil {
			return nil, fmt.Errorf("the trusted key: %w", err)
		}
		a.current.key = key
	}
	fallBack, err := a.fallbackJob()
	if err != nil {
		return nil, err
	}
	jobs := []func(context.Context){fallBack, a.keepCounting, a.keepUnsent, a.keepSampling}
	if cfg.Console != "" {
		a.shareUsage()
		jobs = append(jobs, a.keepUsage)
	}
	var noFolder error
	if cfg.needsFolder() {
		noFolder = a.claim()
	}
	if err := a.verifyTokens(); err != nil {
		a.leaveFolder()
		return nil, err
	}
	if a.folder != nil {
		a.restoreSpent()
		a.spentIn = a.folder
		jobs = append(jobs, a.keepSpent())
	}
	a.tellIfAlone()
	a.makeRoomFirst()
	if err := a.joinPeers(); err != nil {
		a.leaveFolder()
		return nil, err
	}
	if cfg.RuleFile != "" {
		loaded, _ := os.Stat(cfg.RuleFile) // if it is missing, loadFile says so
		if err := a.loadFile(); err != nil {
			a.leaveFolder()
			return nil, err
		}
		jobs = append(jobs, func(ctx context.Context) { a.watchFile(ctx, loaded) })
	} else {
		jobs = append(jobs, a.keepSaved, a.keepEnding)
	}
	if cfg.needsFolder() {
		a.settle(noFolder)
	}
	jobs = append(jobs, a.startTiers())
	working := a.run(jobs)
	if cfg.Nacos != nil && cfg.RuleFile == "" {
		if err := a.watchNacos(working); err != nil {
			a.stop()
			return nil, err
		}
	}
	a.joinWithSavedRules()
	return a, nil
}

func (c *Config) check() error {
	if c.App == "" {
		return errors.New("an instance needs the name of its app")
	}
	if c.RuleFile == "" && c.Console == "" && c.Nacos == nil && c.DataDir == "" {
		return errors.New("no source of rules: give a console, Nacos or a rule file")
	}
	if err := c.Labels.Check(); err != nil {
		return err
	}
	if c.Console == "" {
		return nil
	}
	if !strings.Contains(c.Console, "://") {
		c.Console = "http://" + c.Console
	}
	c.Console = strings.TrimRight(c.Console, "/")
	c.Token = strings.TrimSpace(c.Token)
	if !isConsoleURL(c.Console) {
		return errors.New("the console's address must be an http or https URL with no password, such as http://127.0.0.1:7070")
	}
	if c.Token == "" {
		return fmt.Errorf("the console needs a token: it issues one for app %q on that app's Instances page", c.App)
	}
	return nil
}

func isConsoleURL(text string) bool {
	u, err := url.Parse(text)
	if err != nil {
		return false
	}
	return (u.Scheme == "http" || u.Scheme == "https") && u.Host != "" && u.User == nil
}

// needsFolder is false for a program that names only a rule file, such as a test: nothing makes its next run the same instance.
func (c *Config) needsFolder() bool {
	return c.RuleFile == "" || c.Console != "" || c.DataDir != "" || c.Address != ""
}

// settle takes up the folder of an earlier run. Without a usable one the
// instance still serves, under a name that lasts for this run.
func (a *Agent) settle(noFolder error) {
	suffix, err := randomSuffix(), noFolder
	if err == nil {
		suffix, err = a.folder.suffix(a.cfg.Address)
	}
	if err != nil {
		a.log.Warn("cannot use the data folder", "error", err)
	}
	// The name comes first, as a canary in the snapshot may choose by it.
	a.hello.ID = a.hello.Host + "-" + suffix
	if noFolder != nil {
		return
	}
	if a.cfg.RuleFile == "" {
		a.restore()
	}
	a.resumeCounts()
}

func (a *Agent) claim() (err error) {
	dir := a.cfg.DataDir
	if dir == "" {
		dir, err = defaultDataDir(a.cfg.Console, a.cfg.Trust, a.cfg.RuleFile)
		if err != nil {
			return err
		}
	}
	a.folder, err = claimFolder(dir, a.cfg.App, a.cfg.Address)
	return err
}

func (a *Agent) leaveFolder() {
	if a.tokens != nil { // which writes to it
		a.tokens.Close()
	}
	if a.folder != nil {
		_ = a.folder.lock.Unlock() // the end of the process does as well
	}
}

// run starts the jobs and the uplink. They stop in that order, so that the
// console hears of the last counts and the last snapshot. The context that
// it returns ends with the jobs.
func (a *Agent) run(jobs []func(context.Context)) context.Context {
	var working, reporting sync.WaitGroup
	jobsCtx, stopJobs := context.WithCancel(context.Background())
	for _, job := range append(jobs, a.yieldToSuccessor) {
		working.Go(func() { job(jobsCtx) })
	}
	uplinkCtx, cutUplink := context.WithCancel(context.Background())
	leaving := make(chan struct{})
	if a.cfg.Console != "" {
		reporting.Go(func() { a.keepUplink(uplinkCtx, leaving) })
	}
	a.stop = func() {
		a.closing.Store(true)
		a.Withdraw()
		stopJobs()
		working.Wait()
		a.releaseSuccessor()
		close(leaving)
		patience := time.AfterFunc(leaveWithin, cutUplink)
		reporting.Wait()
		patience.Stop()
		cutUplink()
		a.shelveCounts()
		a.leaveFolder()
	}
	return jobsCtx
}

// App is the app whose rules the instance enforces.
func (a *Agent) App() string { return a.cfg.App }

// ID names the instance in the console.
func (a *Agent) ID() string { return a.hello.ID }

// Connected says whether the uplink to the console is up.
func (a *Agent) Connected() bool { return a.connected.Load() }

// TokenRefused says whether the console refuses the instance's token, as revoked or expired.
func (a *Agent) TokenRefused() bool { return a.shutOut.Load() }

// Drain withdraws the instance, and saves what is spent: once the port has
// closed, the next process can start, and will not wait for this one to end.
func (a *Agent) Drain() {
	a.Withdraw()
	if !a.closing.Load() && a.spentIn != nil { // after Close, the folder may be another's
		a.saveSpent(0)
	}
}

// Withdraw makes the instance not ready, ends any registration and tells the
// console that it is stopping, while its rules and counts carry on.
func (a *Agent) Withdraw() {
	a.drain()
	wake(a.changed)
	a.registered.Wait()
}

// Close sends the last counts, waiting a few seconds at most, and tells the
// console that the instance has left. Call it after the last request has ended.
func (a *Agent) Close() { a.stop() }

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// wake tells the one reader of c, which holds one signal, to look again.
func wake(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
