package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/test/harness"
)

const (
	proQuota, spentAhead = 9, 4
	loginTries           = 3
	loginWindow          = 10 * time.Minute
)

// crossedRules has a quota with a tier, a ban, and a door that a canary shuts.
const crossedRules = `limits:
  - {name: monthly, desc: d, resource: api, key: ["KEY"], algorithm: fixed-window, window: month, threshold: 6, tiers: {pro: 9}, scope: cluster}
  - {name: tries, desc: d, resource: login, key: ["KEY"], threshold: 3, window: 10m, banFor: 2h, scope: cluster COUNTING}
  - {name: doorman, desc: d, resource: door, key: ["KEY"], threshold: 100000}
`

const routesOfCrossedRules = `routes:
  - {name: api, desc: d, match: {paths: [/api]}}
  - {name: login, desc: d, match: {paths: [/login]}}
  - {name: door, desc: d, match: {paths: [/door]}}
`

var frontKinds = []struct {
	name, key, counting, routes string
	start                       func(*testing.T, frontSetup) front
}{
	{"auth", "jwt:sub", "", routesOfCrossedRules, func(t *testing.T, s frontSetup) front { return authFront{startDecider(t, s)} }},
	{"check", "jwt:sub", ", countWhen: {status: [401]}", "", func(t *testing.T, s frontSetup) front { return checkFront{startDecider(t, s)} }},
	{"envoy", "descriptor:user", "", "", func(t *testing.T, s frontSetup) front { return startEnvoyFront(t, s) }},
	{"guard", "jwt:sub", ", countWhen: {status: [401]}", "", func(t *testing.T, s frontSetup) front { return startGuardFront(t, s) }},
}

// crossedApp is an app whose instances are all of one kind. The first is the one that a canary takes.
type crossedApp struct {
	t       *testing.T
	console *harness.Console
	name    string
	rules   string
	fronts  []front
	calls   int
	used    map[string]int64 // of the quota, by user
}

// call goes to each instance in turn.
func (a *crossedApp) call(resource, user string, status int) frontAnswer {
	a.calls++
	answer := a.fronts[a.calls%len(a.fronts)].call(resource, user, status)
	if resource == "api" && answer.refusedBy == "" {
		a.used[user]++
	}
	return answer
}

// spend outlasts the refusals of an instance that keeps to its share, or whose Redis is slow.
func (a *crossedApp) spend(resource, user string, status, permits int) {
	a.t.Helper()
	for i := range permits {
		what := fmt.Sprintf("%s lets call %d of %s to %s pass", a.name, i+1, user, resource)
		harness.WaitUntil(a.t, what, func() bool { return a.call(resource, user, status).refusedBy == "" })
	}
}

func (a *crossedApp) run(args ...string) {
	a.t.Helper()
	if got := a.console.Run(append(args, "--app", a.name, "-m", "a test")...); got.Code != 0 {
		a.t.Fatalf("%s: %v: %s", a.name, args, got.Stderr)
	}
}

func (a *crossedApp) apply(edit *strings.Replacer, flags ...string) {
	a.t.Helper()
	a.run(append([]string{"apply", harness.WriteFile(a.t, "rules.yaml", edit.Replace(a.rules)), "--overwrite"}, flags...)...)
}

func (a *crossedApp) awaitDoors(shut func(instance int) bool) {
	a.t.Helper()
	for i, f := range a.fronts {
		what := fmt.Sprintf("the door of instance %d of %s is shut: %v", i, a.name, shut(i))
		harness.WaitUntil(a.t, what, func() bool { return (f.call("door", "ann", http.StatusOK).refusedBy != "") == shut(i) })
	}
}

func (a *crossedApp) awaitBan() {
	a.t.Helper()
	for _, f := range a.fronts {
		harness.WaitUntil(a.t, a.name+" bans eve", func() bool { return f.call("login", "eve", http.StatusOK).banned })
	}
}

// expectKept checks the ban, and that a user who is on the higher tier has just what was left.
func (a *crossedApp) expectKept(user string) {
	a.t.Helper()
	a.awaitBan()
	a.spend("api", user, http.StatusOK, proQuota-spentAhead)
	for range proQuota {
		a.call("api", user, http.StatusOK)
	}
	// An instance that finds Redis away may spend half of what was left, beside the other. Lost usage would add more.
	const alone = (proQuota - spentAhead + 1) / 2
	if a.used[user] > proQuota+alone*int64(len(a.fronts)-1) {
		a.t.Errorf("%s, %s: %d calls passed", a.name, user, a.used[user])
	}
}

func (a *crossedApp) awaitUsed(user string, want int64) {
	a.t.Helper()
	harness.WaitUntil(a.t, fmt.Sprintf("the console says that %s has used %d of %s", user, want, a.name), func() bool {
		var usage record.Usage
		a.console.API(http.MethodGet, "/apps/"+a.name+"/usage?key="+user, nil, &usage)
		return len(usage.Limits) > 0 && usage.Limits[0].Used == want
	})
}

type upheaval struct {
	name string // also of the user who is checked after it
	do   func(*crossedApp)
}

var (
	shutDoor    = strings.NewReplacer("threshold: 100000", "threshold: 0")
	noDoors     = func(int) bool { return false }
	canarysDoor = func(instance int) bool { return instance == 0 }
)

var upheavals = []upheaval{
	{"rename", func(a *crossedApp) {
		a.apply(strings.NewReplacer("name: monthly", "name: plan", "name: tries", "name: guesses"), "--wait", "1m")
	}},
	{"removal", func(a *crossedApp) {
		a.apply(strings.NewReplacer("  - {name: monthly", "#", "  - {name: tries", "#"), "--wait", "1m")
		a.run("rollback", "--to", "2", "--wait", "1m")
	}},
	{"rollback", func(a *crossedApp) { a.run("rollback", "--to", "1", "--wait", "1m") }},
	{"temporary", func(a *crossedApp) {
		a.apply(strings.NewReplacer("threshold: 100000", "threshold: 0", "window: month", "window: week", "banFor: 2h", "banFor: 3h"), "--expires-in", "5s")
	}},
	{"expiry", func(a *crossedApp) {
		a.console.WaitUntil("the change has ended", func() bool {
			return strings.Contains(a.console.Call(http.MethodGet, "/apps/"+a.name+"/rules", nil).Body, `"month"`)
		})
		a.awaitDoors(noDoors)
	}},
	{"canary", func(a *crossedApp) {
		a.apply(shutDoor, "--canary", "place=0")
		a.awaitDoors(canarysDoor)
	}},
	{"restart", func(a *crossedApp) {
		a.fronts[0].replace(false)
		a.awaitDoors(canarysDoor)
	}},
	{"replacement", func(a *crossedApp) {
		for _, f := range a.fronts {
			f.replace(true)
		}
		a.awaitDoors(canarysDoor)
	}},
}

func TestQuotasTiersBansAndCanariesHoldThroughEveryFront(t *testing.T) {
	t.Parallel()
	t.Run("one instance", func(t *testing.T) {
		t.Parallel()
		crossFronts(t, 1, nil)
	})
	t.Run("two on Redis", func(t *testing.T) {
		t.Parallel()
		crossFronts(t, 2, harness.StartRedis(t))
	})
}

func crossFronts(t *testing.T, instances int, redis *harness.Redis) {
	console := harness.StartConsole(t)
	users := []string{"redis", "console"}
	for _, u := range upheavals {
		users = append(users, u.name)
	}
	var apps []*crossedApp
	for _, kind := range frontKinds {
		a := &crossedApp{t: t, console: console, name: kind.name, used: map[string]int64{}}
		a.rules = kind.routes + strings.NewReplacer("KEY", kind.key, " COUNTING", kind.counting).Replace(crossedRules)
		console.Publish(a.name, a.rules)
		a.run("tiers", "import", harness.WriteFile(t, "tiers.csv", "key,tier\n"+strings.Join(users, ",pro\n")+",pro\n"))
		for i := range instances {
			setup := frontSetup{app: a.name, console: console.URL, label: fmt.Sprint("place=", i)}
			if redis != nil {
				setup.redis = redis.URL
			}
			a.fronts = append(a.fronts, kind.start(t, setup))
		}
		for _, user := range users {
			a.spend("api", user, http.StatusOK, spentAhead)
		}
		a.spend("login", "eve", http.StatusUnauthorized, loginTries)
		a.awaitBan()
		apps = append(apps, a)
	}
	inEach := func(do func(*crossedApp)) {
		for _, a := range apps {
			do(a)
		}
	}
	for _, u := range upheavals {
		inEach(u.do)
		inEach(func(a *crossedApp) { a.expectKept(u.name) })
	}
	if redis != nil {
		redis.Restart()
	}
	inEach(func(a *crossedApp) { a.expectKept("redis") })

	console.Kill()
	inEach(func(a *crossedApp) {
		a.fronts[0].replace(false)
		a.awaitDoors(canarysDoor)
		a.expectKept("console")
	})
	console.Restart()
	inEach(func(a *crossedApp) {
		for _, user := range users {
			a.awaitUsed(user, a.used[user])
		}
		a.run("usage", "reset", "--rule", "tries", "eve")
		a.spend("login", "eve", http.StatusOK, 1)
		a.run("usage", "reset", "--rule", "monthly", "rename")
		a.spend("api", "rename", http.StatusOK, proQuota)
	})
}
