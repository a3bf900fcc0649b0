package ledger

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/test/harness"
)

// documented returns the code span of the manual that starts with that text, split into words.
func documented(t *testing.T, start string) []string {
	t.Helper()
	page, err := os.ReadFile("../../../docs/guides/cluster.md")
	span := regexp.MustCompile("`(" + regexp.QuoteMeta(start) + "[^`]*)`").FindSubmatch(page)
	if err != nil || span == nil {
		t.Fatalf("the manual has no %q: %v", start, err)
	}
	return strings.Fields(string(span[1]))
}

// documentedUser is the arguments for a Redis whose user sluice, with the password own, has just the rights in the manual.
func documentedUser(t *testing.T, more ...string) []string {
	t.Helper()
	return slices.Concat(more, []string{"--user", "sluice", "on", ">own"}, documented(t, "~sluice:*"))
}

func startPair(t *testing.T) (primary, replica *harness.Redis) {
	t.Helper()
	primary = harness.StartRedis(t, documentedUser(t, "--repl-diskless-sync-delay", "0")...)
	replica = harness.StartRedis(t, documentedUser(t, "--replicaof", "127.0.0.1", primary.Port)...)
	replica.WaitUntil("it has synced", func() bool { return strings.Contains(replica.Do("info", "replication"), "master_link_status:up") })
	return primary, replica
}

// askOnce asks for the one permit a day that key has.
func askOnce(l *ledger, key string) (granted bool, err error) {
	errand := askTogether(l, key)[0]
	return errand.Err == nil && len(errand.Grant.Runs) > 0, errand.Err
}

func TestFailoverBehindOneAddress(t *testing.T) {
	t.Parallel()
	primary, replica := startPair(t)
	address := harness.StartSlowLink(t, primary.Addr)
	a, b := attach(t, "redis://sluice:own@"+address.Addr), attach(t, "redis://sluice:own@"+address.Addr)
	waitForOneTotal(t, a, b)

	replica.Do("replicaof", "no", "one")
	primary.Do("replicaof", "127.0.0.1", replica.Port)
	// The address follows only after the instances have tried it again.
	harness.WaitUntil(t, "both are degraded", func() bool { return len(a.States(engine.Now()))+len(b.States(engine.Now())) == 2 })
	address.Redirect(replica.Addr)
	began := time.Now()
	waitForOneTotal(t, a, b)
	t.Logf("recovered in %v", time.Since(began))
}

func TestAFailingNodeDegradesOnlyItsOwnKeys(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t)
	rawURL := "redis://sluice:own@" + nodes[0].Addr
	l, e := openLedger(t, rawURL), attach(t, rawURL)
	waitForOneTotal(t, e, attach(t, rawURL))
	// Each node in turn, so once it is the one that counts the instances.
	for i, node := range nodes {
		node.Freeze()
		t.Cleanup(node.Thaw)
		harness.WaitUntil(t, "the node is known to fail", func() bool {
			attempt, failing := l.attempt.Load(), 0
			for k := range 30 {
				if errors.Is(attempt.nodes.check(attempt.client, strconv.Itoa(k)), engine.ErrPartlyAway) {
					failing++
				}
			}
			return failing > 0 && failing < 20
		})
		// The limit is closed in an outage, so a key passes only if its node has decided.
		partly := func() bool {
			passed := 0
			for k := range 60 {
				key := arguments{values: []string{fmt.Sprint(i, k, time.Now())}}
				if e.Enter(new(engine.Call), &engine.Entry{Resource: "job", Request: key}, engine.Now()).Refusal == nil {
					passed++
				}
			}
			return passed > 25 && passed < 55
		}
		for range 3 {
			harness.WaitUntil(t, "the other nodes' keys pass", partly)
			time.Sleep(400 * time.Millisecond) // so that the rounds span a beat
		}
		if len(e.States(engine.Now())) != 1 {
			t.Error("the rule is not degraded")
		}
		node.Thaw()
		waitForOneTotal(t, e, attach(t, rawURL))
	}
}

func TestAFloodOnTheAdvisedSettingsFreesNoQuota(t *testing.T) {
	t.Parallel()
	policy := documented(t, "maxmemory-policy")[1]
	if compose, _ := os.ReadFile("../../../compose.yaml"); !strings.Contains(string(compose), "--maxmemory-policy, "+policy) {
		t.Errorf("compose.yaml does not set %s", policy)
	}
	redis := harness.StartRedis(t, "--maxmemory-policy", policy)
	l := openLedger(t, redis.URL)
	for k := range 100 {
		if granted, err := askOnce(l, fmt.Sprint("customer", k)); !granted {
			t.Fatal(err)
		}
	}
	redis.Do("config", "set", "maxmemory", fmt.Sprint(int(redis.Stat("used_memory:"))+200_000))
	turnedAway := 0
	for k := range 4000 {
		if _, err := askOnce(l, strconv.Itoa(k)); errors.Is(err, engine.ErrPartlyAway) {
			turnedAway++
		}
	}
	if _, _, err := l.Beat(t.Context()); err != nil || turnedAway == 0 {
		t.Errorf("%d keys were turned away; the beat: %v", turnedAway, err)
	}
	for k := range 100 {
		if granted, err := askOnce(l, fmt.Sprint("customer", k)); granted || err != nil {
			t.Fatalf("customer %d: granted is %v: %v", k, granted, err)
		}
	}
}
