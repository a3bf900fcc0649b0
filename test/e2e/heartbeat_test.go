package e2e

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/nacos/nacostest"
	"github.com/sluice-gateway/sluice/test/harness"
)

// A fakeJava is the command port of a Sentinel client; `make interop` runs real ones.
type fakeJava struct {
	*httptest.Server
	t       *testing.T
	version string
	host    string        // if empty, it has one of its own
	ahead   time.Duration // its clock

	mu      sync.Mutex
	log     []string
	index   []string          // the seconds at which reading the log can begin
	replies map[string]string // by command, or by rule type
	polls   int
	// unknown, if set, answers the command of a library that the app lacks.
	unknown http.HandlerFunc
}

func startFakeJava(t *testing.T, version string) *fakeJava {
	j := &fakeJava{t: t, version: version, replies: map[string]string{"/clusterNode": `[{"resource": "/idle"}]`}}
	j.forgetTokenServer()
	j.Server = httptest.NewServer(http.HandlerFunc(j.serve))
	t.Cleanup(j.Close)
	return j
}

func (j *fakeJava) serve(w http.ResponseWriter, r *http.Request) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.unknown != nil && r.URL.Path == "/getParamFlowRules" {
		j.unknown(w, r)
		return
	}
	switch r.URL.Path {
	case "/metric":
		j.polls++
		begin, _ := slices.BinarySearch(j.index, r.FormValue("startTime")) // times have equally many digits
		for _, line := range j.log {
			if begin < len(j.index) && line >= j.index[begin] {
				fmt.Fprintln(w, line)
			}
		}
	case "/cluster/client/modifyConfig":
		j.replies["/cluster/client/fetchConfig"] = strings.Replace(r.FormValue("data"), "{", `{"clientState":2,`, 1)
	case "/setClusterMode":
		j.replies["/getClusterMode"] = `{"mode":` + r.FormValue("mode") + "}"
	default:
		fmt.Fprint(w, cmp.Or(j.replies[r.URL.Path], j.replies[r.FormValue("type")], "[]"))
	}
}

func (j *fakeJava) set(command, reply string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.replies[command] = reply
}

func (j *fakeJava) forgetTokenServer() {
	j.set("/getClusterMode", `{"mode": -1}`)
	j.set("/cluster/client/fetchConfig", `{"clientState": 0, "requestTimeout": 20}`)
}

func (j *fakeJava) asksTokenServer(config string) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.replies["/getClusterMode"] == `{"mode":0}` && strings.Contains(j.replies["/cluster/client/fetchConfig"], config)
}

// count logs 3 passes and 1 block in a second, given by the true clock.
func (j *fakeJava) count(second time.Time) {
	j.countAtStart(second)
	j.mu.Lock()
	defer j.mu.Unlock()
	j.index = append(j.index, fmt.Sprintf("%d000", second.Add(j.ahead).Unix()))
}

// countAtStart is count for the second in which a process starts, which Sentinel leaves out of its index.
func (j *fakeJava) countAtStart(second time.Time) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, resource := range []string{"/pay", "__total_inbound_traffic__"} {
		j.log = append(j.log, fmt.Sprintf("%d000|%s|3|1|3|0|12|0|0|1", second.Add(j.ahead).Unix(), resource))
	}
}

func (j *fakeJava) awaitPolls(n int) {
	polls := func() int { j.mu.Lock(); defer j.mu.Unlock(); return j.polls }
	want := polls() + n
	harness.WaitUntil(j.t, "more polls", func() bool { return polls() >= want })
}

// beat names a loopback address that is not its own, which the console must ignore.
func (j *fakeJava) beat(c *harness.Console, app string, headers ...string) harness.Response {
	_, port, _ := net.SplitHostPort(j.Listener.Addr().String())
	form := url.Values{
		"app": {app}, "ip": {"127.0.0.2"}, "port": {port}, "hostname": {cmp.Or(j.host, "java-"+port)}, "v": {j.version},
		"version": {strconv.FormatInt(time.Now().Add(j.ahead).UnixMilli(), 10)},
	}
	return harness.Send(j.t, http.MethodPost, c.URL+"/registry/machine", form.Encode(), append(headers, "Content-Type: application/x-www-form-urlencoded")...)
}

// awaitJava keeps sending heartbeats, as a client does.
func (s javaShop) awaitJava(j *fakeJava, what string, done func(record.Instance) bool) {
	s.t.Helper()
	s.WaitUntil(what, func() bool {
		var answer struct{ Instances []record.Instance }
		j.beat(s.Console, "shop")
		s.API(http.MethodGet, "/apps/shop/instances", nil, &answer)
		time.Sleep(100 * time.Millisecond)
		return len(answer.Instances) > 0 && done(answer.Instances[0])
	})
}

func TestHeartbeatsNeedABoundAppAndAKnownNetwork(t *testing.T) {
	t.Parallel()
	s, java := startJavaShop(t, nacostest.NewFake(t).Config()), startFakeJava(t, "1.8.9")
	s.bind()
	s.ok("apps", "create", "plain")
	guarded := harness.StartConsoleOn(t, s.Database, "--sentinel-networks=192.0.2.0/24")
	for want, got := range map[string]harness.Response{
		`\"plain\" is not bound`:   java.beat(s.Console, "plain"),
		`\"unknown\" is not bound`: java.beat(s.Console, "unknown"),
		"--sentinel-networks":      java.beat(guarded, "shop"),
		"--trusted-proxies":        java.beat(s.Console, "shop", "X-Forwarded-For: 192.0.2.1"),
		"a browser":                java.beat(s.Console, "shop", "Origin: https://elsewhere.example"),
	} {
		if got.Status != http.StatusForbidden || !strings.Contains(got.Body, want) {
			t.Errorf("got %d %s, want a refusal that says %s", got.Status, got.Body, want)
		}
	}
	s.awaitJava(java, "the sender's own address is polled", func(i record.Instance) bool { return i.Current && "http://"+i.ID == java.URL })
	java.Close()
	s.WaitUntil("it no longer counts as applied", func() bool { return s.delivery().Applied == 0 })
}

func TestJavaCountsAreStoredOnceByTwoConsoles(t *testing.T) {
	t.Parallel()
	s, java := startJavaShop(t, nacostest.NewFake(t).Config()), startFakeJava(t, "1.8.9")
	second := harness.StartConsoleOn(t, s.Database)
	s.bind()
	java.ahead = time.Hour
	start := time.Now()
	expect := func(c *harness.Console, seconds int) {
		t.Helper()
		want := chartCounts{Pass: 3 * seconds, Block: seconds}
		c.WaitUntil("the counts arrive", func() bool {
			java.beat(c, "shop")
			time.Sleep(100 * time.Millisecond)
			return chartTotal(c, "shop", "").Pass >= want.Pass
		})
		java.awaitPolls(2)
		if total, pay := chartTotal(c, "shop", ""), chartTotal(c, "shop", "resource=/pay"); total != want || pay != want {
			t.Errorf("the total is %v and /pay has %v, want %v", total, pay, want)
		}
	}
	java.count(start.Add(-9 * time.Second)) // before its first heartbeat
	java.count(start.Add(-8 * time.Second))
	java.beat(s.Console, "shop")
	expect(second, 2)

	java.count(start.Add(-7 * time.Second)) // logged late, after polls that found nothing
	second.Kill()
	s.Kill()
	java.count(start.Add(-6 * time.Second))
	s.Restart()
	second.Restart()
	expect(s.Console, 4)

	java.countAtStart(time.Now())
	expect(s.Console, 5)
}

// Sentinel's spring-mvc transport leaves an unknown command to the app, which may answer anything.
func TestAJavaAppWithoutHotParametersGetsCharts(t *testing.T) {
	t.Parallel()
	answer := func(status int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, status) }
	}
	for name, unknown := range map[string]http.HandlerFunc{
		"simple-http":           answer(http.StatusBadRequest, "Unknown command `getParamFlowRules`"),
		"spring-mvc":            answer(http.StatusNotFound, `{"status": 404, "error": "Not Found"}`),
		"an app's own handler":  answer(http.StatusOK, `{"code": 500, "msg": "No static resource"}`),
		"an app's login filter": answer(http.StatusUnauthorized, ""),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, java := startJavaShop(t, nacostest.NewFake(t).Config()), startFakeJava(t, "1.8.9")
			java.unknown = unknown
			java.set("/api", `[{"url": "/api"}, {"url": "/getRules"}, {"url": "/metric"}]`)
			s.bind()
			java.count(time.Now().Add(-5 * time.Second))
			s.awaitJava(java, "it runs the release, and is counted", func(i record.Instance) bool {
				return i.Version == 1 && chartTotal(s.Console, "shop", "").Pass == 3
			})
		})
	}
}

func TestJavaInstancesShowWhatTheyLoaded(t *testing.T) {
	t.Parallel()
	s, java := startJavaShop(t, nacostest.NewFake(t).Config()), startFakeJava(t, "1.8.6")
	s.bind("--token-server=127.0.0.1:18730")
	s.awaitJava(java, "it runs the empty release", func(i record.Instance) bool { return i.Version == 1 && i.Current })

	s.publish("limits: [{name: total, desc: d, resource: /pay, threshold: 90, scope: cluster}]\nsystem: [{name: cpu, desc: d, maxCpu: 0.9}]")
	java.set("flow", s.held(flowList))
	s.awaitJava(java, "half a release is no release", func(i record.Instance) bool { return i.Version == 0 && strings.Contains(i.Error, "shop-system-rules") })
	java.set("system", `[{"highestCpuUsage": 0.9, "qps": -1}]`)
	s.awaitJava(java, "it runs the release, but for its system rule", func(i record.Instance) bool {
		return i.Current && i.Error == "" && len(i.Rules) == 1 && i.Rules[0].Rule == "cpu" && strings.Contains(i.Rules[0].Detail, "1.8.6")
	})
	if d := s.delivery(); d.Applied != 1 || d.Instances != 1 {
		t.Errorf("applied on %d of %d", d.Applied, d.Instances)
	}

	const pointed = `"serverHost":"127.0.0.1","serverPort":18730`
	if !java.asksTokenServer(pointed) {
		t.Error("it was not pointed at the token server")
	}
	java.forgetTokenServer()
	s.awaitJava(java, "it is pointed again", func(record.Instance) bool { return java.asksTokenServer(pointed) })

	for range 2 {
		startFakeJava(t, "1.8.9").beat(s.Console, "shop")
	}
	s.awaitHeld(flowList, `"count":30,`)
}
