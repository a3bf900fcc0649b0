package poller

import (
	"net/netip"
	"net/url"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/sentinel"
	"github.com/sluice-gateway/sluice/internal/wire"
)

func TestAHeartbeatIsCalledBackOnlyWhereAllowed(t *testing.T) {
	networks := Networks{
		Senders:   []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24"), netip.MustParsePrefix("2001:db8::/32")},
		Callbacks: []netip.Prefix{netip.MustParsePrefix("198.51.100.0/24")},
	}
	for _, c := range []struct{ sender, form, want string }{
		{"192.0.2.7", "ip=192.0.2.7&port=8719", "192.0.2.7:8719"},
		{"192.0.2.7", "ip=192.0.2.8&port=8719", "192.0.2.7:8719"},
		{"192.0.2.7", "ip=203.0.113.1&port=8719", "192.0.2.7:8719"},
		{"192.0.2.7", "ip=host.example&port=8719", "192.0.2.7:8719"},
		{"192.0.2.7", "ip=198.51.100.3&port=8720", "198.51.100.3:8720"},
		{"2001:db8::1", "port=8719", "[2001:db8::1]:8719"},
		{"198.51.100.3", "ip=192.0.2.7&port=8719", "--sentinel-networks"},
		{"192.0.2.7", "port=-1", "needs a port"},
		{"192.0.2.7", "port=65536", "needs a port"},
		{"192.0.2.7", "port=1&hostname=" + strings.Repeat("h", 256), "at most 255"},
	} {
		form, _ := url.ParseQuery(c.form)
		beat, err := networks.read(netip.MustParseAddr(c.sender), form, time.Now())
		if err == nil && beat.Address != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.40s from %s: got %q and %v, want %s", c.form, c.sender, beat.Address, err, c.want)
		}
	}
}

const sampleLog = "99000|early|1|0|1|0|0|0|0|1\n" +
	"101000|/a|3|2|3|1|13|0|0|1\r\n101000|__total_inbound_traffic__|3|2|3|1|13|0|0|0\n" +
	"100000|old format|1|0|0|0|0\n100000|old format|4|0|0|0|0\n" +
	"102000|__cpu_usage__|4200|0|0|0|0|0|0|0\n103000|unsettled|1|0|1|0|0|0|0|1\n\n"

func TestMetricsBecomeOneReportForEachSettledSecond(t *testing.T) {
	busy := wire.Counts{Pass: 3, Block: 2, Errors: 1, LatencyMicros: 39000, Latency: make([]int64, wire.LatencyBucket(13000)+1)}
	busy.Latency[len(busy.Latency)-1] = 3
	want := []wire.Report{
		{N: 100, Second: 100, Resources: map[string]wire.Counts{"old format": {Pass: 5}}},
		{N: 101, Second: 101, Total: busy, Resources: map[string]wire.Counts{"/a": busy}},
	}
	if got, err := parseMetrics(sampleLog, 100, 102); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v and %v, want %+v", got, err, want)
	}
	for _, text := range []string{
		"<html>secret</html>\n", "100000|cut|3|2\n", "100000|cut|3|2|3|0|1", "100000|a|x|0|0|0|0\n", strings.Repeat("100000|a|1|0|0|0|0\n", maxReplyLines+1),
	} {
		if _, err := parseMetrics(text, 0, 200); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%.40q gave the error %v", text, err)
		}
	}
}

func FuzzParseMetrics(f *testing.F) {
	f.Add(sampleLog)
	f.Fuzz(func(t *testing.T, text string) {
		reports, _ := parseMetrics(text, 100, 102)
		last := uint64(99)
		for _, r := range reports {
			countOnce(&r, map[string]bool{"/a": true})
			if r.N <= last || r.N > 102 || min(r.Total.Pass, r.Total.Block, r.Total.Errors, r.Total.Finished()) < 0 {
				t.Errorf("after second %d comes %+v", last, r)
			}
			last = r.N
		}
	})
}

func TestAGatewaysRequestCountsOnce(t *testing.T) {
	// Of 10 requests the route refuses 1 that is in no group; 6 others are in a group, which refuses 2.
	reports, err := parseMetrics("5000|route|9|1|9|0|4\n5000|group|4|2|4|0|4\n5000|"+inbound+"|13|3|13|0|4\n", 0, 9)
	if err != nil {
		t.Fatal(err)
	}
	countOnce(&reports[0], map[string]bool{"group": true})
	if total := reports[0].Total; total.Pass != 7 || total.Block != 3 || total.Finished() != 9 || total.LatencyMicros != 9*4000 {
		t.Errorf("got %+v", total)
	}
}

func TestOldVersionsAreSaidToIgnoreRules(t *testing.T) {
	set, err := rules.Parse([]byte(`
limits:
  - {name: plain, desc: d, resource: a, threshold: 1}
  - {name: pattern, desc: d, resource: "a.*", regex: true, threshold: 1}
  - {name: everything, desc: d, resource: "*", threshold: 1}
system:
  - {name: cpu, desc: d, maxCpu: 0.8}
  - {name: unsent, desc: d, maxCpu: 0.5, mode: shadow}`))
	if err != nil {
		t.Fatal(err)
	}
	for version, want := range map[string]string{"1.8.5": "pattern", "1.8.6": "pattern everything cpu", "1.8.7": "", "1.8.10": "", "2.0.0-alpha": "", "": ""} {
		var names []string
		for _, state := range unenforced(set, sentinel.Target{}, version) {
			names = append(names, state.Rule)
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("%s ignores %q, want %q", version, got, want)
		}
	}
}
