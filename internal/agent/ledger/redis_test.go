package ledger

import (
	"crypto/rand"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/test/harness"
)

func attach(t *testing.T, rawURL string) *engine.Engine {
	t.Helper()
	set, err := rules.Parse([]byte("limits: [{name: 'a {b}', desc: d, resource: job, key: ['arg:0'], scope: cluster, threshold: 3, window: 1h, outage: closed}]"))
	if err != nil {
		t.Fatal(err)
	}
	e := engine.New()
	stop, err := Attach(e, rawURL, "shop")
	if err != nil || e.Apply(set) != nil {
		t.Fatal(err)
	}
	t.Cleanup(stop)
	return e
}

// waitForOneTotal waits until two engines hold each of twenty new keys to one total, which they cannot do apart.
func waitForOneTotal(t *testing.T, a, b *engine.Engine) {
	t.Helper()
	harness.WaitUntil(t, "two engines share their totals", func() bool {
		for range 20 {
			key, passed := arguments{values: []string{"secret-" + rand.Text()}}, 0
			for _, e := range []*engine.Engine{a, b, a, b, a, b} {
				if e.Enter(new(engine.Call), &engine.Entry{Resource: "job", Request: key}, engine.Now()).Refusal == nil {
					passed++
				}
			}
			if passed != 3 {
				return false
			}
		}
		return true
	})
}

func portOf(addr string) string {
	_, port, _ := net.SplitHostPort(addr)
	return port
}

func TestPasswordAndUser(t *testing.T) {
	t.Parallel()
	redis := harness.StartRedis(t, documentedUser(t, "--requirepass", "p@ss/word")...)
	waitForOneTotal(t, attach(t, "redis://:p%40ss%2Fword@"+redis.Addr+"/2"), attach(t, "redis://sluice:own@"+redis.Addr+"/2"))
	if keys := redis.Do("-a", "p@ss/word", "-n", "2", "keys", "*"); !strings.Contains(keys, "sluice:shop:a+%7Bb%7D:s:") || strings.Contains(keys, "secret") {
		t.Errorf("keys: %s", keys)
	}
	if states := attach(t, "redis://:wrong@"+redis.Addr).States(engine.Now()); len(states) != 1 {
		t.Errorf("with a wrong password, the states are %v", states)
	}
}

func TestTLS(t *testing.T) {
	t.Parallel()
	cert, key := filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	harness.SelfSign(t, "test", cert, key)
	addr := harness.FreeAddr(t)
	harness.StartRedis(t, "--tls-port", portOf(addr), "--tls-cert-file", cert, "--tls-key-file", key, "--tls-ca-cert-file", cert)
	untrusting := "rediss://" + addr + "?" + url.Values{"cert": {cert}, "key": {key}}.Encode()
	trusting := untrusting + "&ca=" + url.QueryEscape(cert)
	waitForOneTotal(t, attach(t, trusting), attach(t, trusting))
	if states := attach(t, untrusting).States(engine.Now()); len(states) != 1 {
		t.Errorf("with an unknown certificate, the states are %v", states)
	}
}

func TestSentinelFailover(t *testing.T) {
	t.Parallel()
	master, _ := startPair(t)
	addr := harness.FreeAddr(t)
	config := fmt.Sprintf("bind 127.0.0.1\nport %s\nrequirepass watch\nsentinel monitor shop 127.0.0.1 %s 1\n"+
		"sentinel down-after-milliseconds shop 1000\nsentinel failover-timeout shop 3000\n", portOf(addr), master.Port)
	harness.Start(t, nil, "redis-server", harness.WriteFile(t, "sentinel.conf", config), "--sentinel").WaitForLog("+slave")
	rawURL := "redis://sluice:own@" + addr + "?master_set=shop&sentinel_password=watch"
	a, b := attach(t, rawURL), attach(t, rawURL)
	waitForOneTotal(t, a, b)
	master.Kill()
	waitForOneTotal(t, a, b)
}

func startCluster(t *testing.T) (nodes []*harness.Redis) {
	t.Helper()
	for i, slots := range [][2]string{{"0", "5000"}, {"5001", "11000"}, {"11001", "16383"}} {
		bus := portOf(harness.FreeAddr(t))
		nodes = append(nodes, harness.StartRedis(t, documentedUser(t, "--cluster-enabled", "yes", "--cluster-port", bus)...))
		nodes[i].Do("cluster", "addslotsrange", slots[0], slots[1])
		nodes[0].Do("cluster", "meet", "127.0.0.1", nodes[i].Port, bus)
	}
	for _, node := range nodes {
		node.WaitUntil("the cluster has formed", func() bool { return strings.Contains(node.Do("cluster", "info"), "cluster_state:ok") })
	}
	return nodes
}

func TestRedisCluster(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t)
	waitForOneTotal(t, attach(t, nodes[0].URL), attach(t, nodes[1].URL+"?addr="+nodes[2].Addr))
	total := 0
	for _, node := range nodes {
		keys, _ := strconv.Atoi(node.Do("dbsize"))
		total += min(keys, 1)
	}
	if total < 2 {
		t.Errorf("the keys are on %d nodes", total)
	}
}

func TestRedisThatStartsLater(t *testing.T) {
	t.Parallel()
	redis := harness.StartRedis(t)
	redis.Kill()
	a, b := attach(t, redis.URL), attach(t, redis.Addr)
	redis.Restart()
	waitForOneTotal(t, a, b)
}

func TestEveryKeyExpires(t *testing.T) {
	t.Parallel()
	redis := harness.StartRedis(t)
	for _, algorithm := range algorithms {
		simulate(t, redis, 1, "threshold: 5, key: ['arg:0'], algorithm: "+algorithm, func(f *fleet) {
			for i := range 500 {
				f.request(0, strconv.Itoa(i))
			}
			if calls := f.calls.Load(); calls != 500 || len(f.admitted) != 500 {
				t.Errorf("%s: %d calls for 500 cold keys, of which %d passed", algorithm, calls, len(f.admitted))
			}
		})
	}
	if redis.Do("dbsize") == "0" {
		t.Fatal("no key was written")
	}
	redis.WaitUntil("it is empty", func() bool { return redis.Do("dbsize") == "0" })
}

func TestBadURLs(t *testing.T) {
	for rawURL, want := range map[string]string{
		"http://127.0.0.1":                    "scheme",
		"redis://:hunter2#x@127.0.0.1":        "percent-encode",
		"redis://:12/hunter2@127.0.0.1":       "percent-encode",
		"redis://:hunter2@127.0.0.1?master=a": "master_set",
		"redis://127.0.0.1:1,127.0.0.1:2":     "addr=",
		"redis://127.0.0.1/zero":              "database",
		"redis://127.0.0.1?ca=ca.pem":         "rediss://",
		"rediss://127.0.0.1?ca=missing.pem":   "missing.pem",
	} {
		if _, err := parseURL(rawURL); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v, want it to name %s", rawURL, err, want)
		}
	}
}
