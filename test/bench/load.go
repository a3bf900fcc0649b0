package main

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/test/harness"
)

const (
	connections = 64
	streamsEach = 8      // HTTP/2 has as many requests under way, on fewer connections
	users       = 10_000 // as in users.lua
)

// workload is one kind of request, sent over and over on behalf of 10,000 users.
type workload struct {
	name, path string
	about      string // the path of the request that sluice decide is asked about
	tokens     string // a file with each user's bearer token on a line
	refused    bool
	bodyBytes  int
	reconnect  bool
	tls, h2    bool
	oneStream  bool // on each HTTP/2 connection, and not streamsEach
	grpc       bool
	pauseMs    int // between a connection's requests, on average
}

var (
	proxied     = workload{name: "proxied", path: "/api/item"}
	refused     = workload{name: "refused", path: "/sale/item", refused: true}
	largeAnswer = workload{name: "64 KiB answer", path: "/api/large"}
	largePost   = workload{name: "16 KiB POST", path: "/api/item", bodyBytes: 16 << 10}
)

// result is one run of a workload.
type result struct {
	requests, refusals, broken int
	p99Micros                  float64
	perSecond, cpuMicros       float64
}

// command is what sends w to addr for d.
func (r *rig) command(w workload, addr string, d time.Duration) []string {
	url, seconds := "http://"+addr+w.path, fmt.Sprint(int(d.Seconds()))
	// OpenSSL's own defaults, since a system's may pick a far slower key exchange than X25519.
	launch := pinned(loadCore, "env", "OPENSSL_CONF="+os.DevNull)
	if w.tls {
		url = "https://" + addr + w.path
	}
	if w.h2 { // as one user: h2load cannot vary a header
		streams := streamsEach
		if w.oneStream {
			streams = 1
		}
		launch = append(launch, program(r.t, "h2load"), "-c", fmt.Sprint(connections/streams), "-m", fmt.Sprint(streams), "-D", seconds,
			"-H", "X-User-Id: u1", "-H", "X-Forwarded-For: 198.18.0.1", url)
		if w.grpc {
			launch = append(launch, "-H", "Content-Type: application/grpc", "-d", harness.WriteFile(r.t, "empty-message", "\x00\x00\x00\x00\x00"))
		}
		return launch
	}
	launch = append(launch, program(r.t, "wrk"), "-t", "1", "-c", fmt.Sprint(connections), "-d", seconds, "--timeout", "10")
	if w.about != "" {
		return append(launch, "-s", r.file("decide.lua", site{}), url, "--", w.about)
	}
	return append(launch, "-s", r.file("users.lua", site{}), url, "--",
		fmt.Sprint(w.bodyBytes), fmt.Sprint(w.reconnect), fmt.Sprint(w.pauseMs), w.tokens)
}

func parseResult(t harness.T, out string) (res result) {
	var err error
	if _, line, fromWrk := strings.Cut(out, "totals:"); fromWrk {
		_, err = fmt.Sscan(line, &res.requests, &res.refusals, &res.broken, &res.p99Micros)
	} else {
		var ignored int
		_, line, _ = strings.Cut(out, "\nrequests:")
		_, err = fmt.Sscanf(line, " %d total, %d started, %d done, %d succeeded, %d failed", &ignored, &ignored, &res.requests, &ignored, &res.broken)
	}
	check(t, "read the load's totals in\n"+out, err)
	return res
}

func (r *rig) warm(s *subject, w workload) {
	output(r.t, r.command(w, s.addr, cmp.Or(s.warmUp, time.Second))...)
}

// measure fails unless the answers were those that the workload is meant to get.
func (r *rig) measure(s *subject, w workload) result {
	command := r.command(w, s.addr, *runTime)
	before, _ := s.usage(r.t)
	res := parseResult(r.t, output(r.t, command...))
	after, _ := s.usage(r.t)
	asMeant := res.refusals == 0
	if w.refused { // each user may pass once a minute
		asMeant = res.refusals >= res.requests-users && res.refusals > 0
	}
	if !asMeant || res.broken > 0 || res.requests == 0 {
		r.t.Fatalf("%s, %s: of %d requests %d were refused and %d broke", s.name, w.name, res.requests, res.refusals, res.broken)
	}
	res.perSecond, res.cpuMicros = float64(res.requests)/runTime.Seconds(), (after-before)*1e6/float64(res.requests)
	return res
}

// alternate measures two subjects in turn, so that a change in the machine's
// mood meets both. It returns the medians of a figure and of its ratio by round.
func (r *rig) alternate(ours, theirs *subject, w workload, figure func(result) float64) (a, b, ratio float64) {
	r.warm(theirs, w)
	r.warm(ours, w)
	var as, bs, ratios []float64
	for range *rounds {
		a, b = figure(r.measure(ours, w)), figure(r.measure(theirs, w))
		as, bs, ratios = append(as, a), append(bs, b), append(ratios, a/b)
	}
	return median(as), median(bs), median(ratios)
}

var onlyRows = flag.String("row", "", "of the comparisons, time only those whose name holds this text")

// compare returns a table row of CPU per request.
func (r *rig) compare(ours, theirs *subject, w workload, bound, aim float64) string {
	if !strings.Contains(w.name, *onlyRows) {
		return w.name + "\tnot run\t\t\t\t"
	}
	a, b, ratio := r.alternate(ours, theirs, w, func(res result) float64 { return res.cpuMicros })
	return comparison(w.name, ours.name, theirs.name, a, b, ratio, bound, aim)
}

func comparison(name, ours, theirs string, a, b, ratio, bound, aim float64) string {
	return fmt.Sprintf("%s\t%s %.1f µs\t%s %.1f µs\t%.2f×\t%s\t%s",
		name, ours, a, theirs, b, ratio, verdict(ratio, bound, "×"), verdict(ratio, aim, "×"))
}

const comparisonHead = "CPU per request\t\t\tratio\tmust reach\taim"
