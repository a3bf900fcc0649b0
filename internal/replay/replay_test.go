package replay

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/request"
	"github.com/sluice-gateway/sluice/internal/rules"
)

var noon = time.Date(2030, 11, 11, 12, 0, 0, 0, time.UTC)

const shopRoute = "routes: [{name: shop, desc: x, match: {paths: [/shop/**]}, upstreams: [http://127.0.0.1:9]}]\n"

func combined(at time.Duration, client, path string, status int) string {
	return fmt.Sprintf(`%s - - [%s] "GET %s HTTP/1.1" %d 612 "https://shop.example/sale" `+
		`"Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 Chrome/140.0 Safari/537.36"`+"\n",
		client, noon.Add(at).Format("02/Jan/2006:15:04:05 -0700"), path, status)
}

func own(at time.Duration, client, path string, status int) string {
	return fmt.Sprintf(`{"time":%q,"level":"INFO","msg":"request","id":"5f0c3a9e77d1b2c4","client":%q,"method":"GET","host":"shop.example","path":%q,`+
		`"protocol":"HTTP/1.1","status":%d,"ms":250,"route":"shop","upstream":"127.0.0.1:9"}`+"\n",
		noon.Add(at).Format(time.RFC3339Nano), client, path, status)
}

// steady gives perSecond lines for each of some seconds.
func steady(line func(time.Duration, string, string, int) string, seconds, perSecond, status int) (lines []string) {
	for i := range seconds * perSecond {
		lines = append(lines, line(time.Duration(i)*time.Second/time.Duration(perSecond), "192.0.2.1", "/shop/a", status))
	}
	return lines
}

func zipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return out.String()
}

func try(t testing.TB, file string, memory int, texts ...string) (Result, error) {
	t.Helper()
	set, err := rules.Parse([]byte(file))
	if err != nil {
		t.Fatal(err)
	}
	var logs []Log
	for _, text := range texts {
		logs = append(logs, Log{"access.log", strings.NewReader(text)})
	}
	return run(set, nil, memory, logs)
}

func mustPlay(t testing.TB, file string, texts ...string) Result {
	t.Helper()
	result, err := try(t, file, sortMemory, texts...)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestRulesRunOnTheLogsClock(t *testing.T) {
	for name, c := range map[string]struct {
		rules        string
		lines        []string
		pass, shadow int64
	}{
		"a window": {
			shopRoute + "limits: [{name: r, desc: x, resource: shop, algorithm: fixed-window, threshold: 4}]", steady(combined, 10, 10, 200), 40, 0,
		},
		"a second is spread out": {
			shopRoute + "limits: [{name: r, desc: x, resource: shop, algorithm: token-bucket, threshold: 10, burst: 1}]", steady(combined, 10, 10, 200), 100, 0,
		},
		"shadow": {
			shopRoute + "limits: [{name: r, desc: x, resource: shop, threshold: 30, window: 1h, mode: shadow}]", steady(combined, 10, 10, 200), 100, 70,
		},
		"latency holds a place": {shopRoute + "limits: [{name: r, desc: x, resource: shop, algorithm: concurrency, threshold: 1}]", steady(own, 9, 10, 200), 30, 0},
		"errors open a breaker": {
			shopRoute + "breakers: [{name: r, desc: x, resource: shop, strategy: error-ratio, threshold: 0.5, openFor: 1m}]", steady(combined, 10, 10, 502), 5, 0,
		},
		"a service's paths": {"limits: [{name: r, desc: x, resource: /shop/a, threshold: 7, window: 1h}]", steady(combined, 10, 10, 200), 7, 0},
	} {
		got := mustPlay(t, c.rules, strings.Join(c.lines, ""))
		block := int64(len(c.lines)) - c.pass
		if want := []Rule{{"r", c.pass, block, c.shadow}}; got.Pass != c.pass || got.Block != block || !reflect.DeepEqual(got.Rules, want) {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
	}
}

const fourASecond = shopRoute + "limits: [{name: r, desc: x, resource: shop, key: [ip], threshold: 4}]"

func TestTheSameTrafficGivesTheSameResultHoweverItIsSaved(t *testing.T) {
	lines := steady(combined, 100, 10, 200)
	clean := strings.Join(lines, "")
	want := mustPlay(t, fourASecond, clean)
	random := rand.New(rand.NewPCG(1, 2))
	for i := 0; i < len(lines); i += 50 {
		random.Shuffle(50, func(a, b int) { lines[i+a], lines[i+b] = lines[i+b], lines[i+a] })
	}
	early, late := strings.Join(lines[:500], ""), strings.Join(lines[500:], "")
	for name, texts := range map[string][]string{
		"gzipped":              {zipped(clean)},
		"from Windows":         {"\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n\r\n")},
		"no last newline":      {strings.TrimSpace(clean)},
		"out of order":         {early + late},
		"rotated, newer first": {late, zipped(early)},
	} {
		if got, err := try(t, fourASecond, 30_000, texts...); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v; want %+v", name, got, err, want)
		}
	}
	if _, err := try(t, fourASecond, 30_000, late+early); err == nil || !strings.Contains(err.Error(), "out of order") {
		t.Errorf("two logs in one file: %v", err)
	}
	if _, err := try(t, fourASecond, sortMemory, zipped(clean)[:300]); err == nil {
		t.Error("a cut gzip file gave a result")
	}
}

func TestBadLinesAreCountedAndNamed(t *testing.T) {
	good := combined(0, "192.0.2.1", "/other", 200)
	bad := []struct {
		line string
		why  error
	}{
		{"hello\n", errFormat},
		{strings.Replace(good, "192.0.2.1", "pc.example", 1), errClient},
		{strings.Replace(good, "Nov", "Mov", 1), errTime},
		{strings.Replace(good, "GET /other HTTP/1.1", `\x16\x03\x01`, 1), errRequest},
		{strings.Replace(good, " 200 ", " OK ", 1), errStatus},
		{own(0, "192.0.2.1", "/", 200)[:50] + "\n", errJSON},
		{strings.TrimSpace(good) + "\r" + good, errReturn},
		{strings.Repeat("x", 3*maxLine) + "\n", errLong},
	}
	text := good
	for _, b := range bad {
		text += b.line
	}
	got := mustPlay(t, fourASecond, text+strings.Repeat("more\n", 20)+good)
	if got.Pass != 2 || got.Unrouted != 2 || got.Skipped != 28 || len(got.SkippedLines) != namedLines {
		t.Fatalf("got %+v", got)
	}
	for i, b := range bad {
		if want := (SkippedLine{"access.log", int64(i + 2), b.why.Error()}); got.SkippedLines[i] != want {
			t.Errorf("got %v, want %v", got.SkippedLines[i], want)
		}
	}
	if _, err := try(t, fourASecond, sortMemory, "hello\n"); err == nil || !strings.Contains(err.Error(), "access.log:1") {
		t.Errorf("a file that is no log: %v", err)
	}
}

func TestNotesNameWhatTheLogLacks(t *testing.T) {
	const file = shopRoute + `limits:
  - {name: user, desc: x, resource: shop, key: [header:X-User-Id], threshold: 1}
  - {name: agent, desc: x, resource: shop, key: [header:user-agent, query:id], threshold: 1}
  - {name: at-once, desc: x, resource: shop, algorithm: concurrency, threshold: 1}`
	for want, line := range map[string]string{"user at-once": combined(0, "::1", "/", 200), "user agent": own(0, "::1", "/", 200)} {
		var got []string
		for _, note := range mustPlay(t, file, line).Notes {
			got = append(got, note.Rule)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("notes on %v, want on %s", got, want)
		}
	}
}

var dialects = map[string]entry{
	`10.0.0.1 - - [11/Nov/2030:20:00:00 +0800] "POST /a?b=1 HTTP/2.0" 503 0 "-" "x \x22y\x22" "192.0.2.1, 10.0.0.2"`: {
		method: "POST", path: "/a", query: "b=1", agent: `x "y"`, outcome: engine.Failure, lacks: lacks{latency: true},
	},
	`shop.example:443 192.0.2.1 - li lei [11/Nov/2030:12:00:00 +0000] "GET /a b HTTP/1.1" 200 - "r" "x \"y\" \\"`: {
		method: "GET", host: "shop.example:443", path: "/a b", referer: "r", agent: `x "y" \`, lacks: lacks{latency: true},
	},
	`192.0.2.1 - - [2030-11-11T12:00:00+00:00] "GET http://shop.example/a HTTP/1.0" 499 0`: {
		method: "GET", host: "shop.example", path: "/a", outcome: engine.Ignored, lacks: lacks{latency: true},
	},
	`{"time":"2030-11-11T12:00:00Z","client":"192.0.2.1","method":"GET","path":"/\u0061","status":503,"ms":1.5,"rule":"r"}`: {
		method: "GET", path: "/a", latency: 1_500_000, outcome: engine.Ignored, exact: true,
		lacks: lacks{query: true, referer: true, agent: true},
	},
	`{"time_local":"11/Nov/2030:20:00:00 +0800","remote_addr":"10.0.0.1","request":"POST /a?b=1 HTTP/1.1","status":"503",` +
		`"request_time":"0.250","http_referer":"","http_user_agent":"x \"y\"","http_x_forwarded_for":"192.0.2.1"}`: {
		method: "POST", path: "/a", query: "b=1", agent: `x "y"`, latency: 250_000_000, outcome: engine.Failure,
	},
	`{"msec":1920628800.250,"request_time":0.250,"remote_addr":"192.0.2.1","request_method":"GET","request_uri":"/a?b=1","status":200}`: {
		method: "GET", path: "/a", query: "b=1", latency: 250_000_000, exact: true, lacks: lacks{referer: true, agent: true},
	},
	`{"time":"2030-11-11T12:00:00+00:00","remote_addr":"192.0.2.1","vhost":"shop.example","method":"GET","path":"/a",` +
		`"request_query":"b=1","status":200,"duration":3,"http_referrer":"-","http_user_agent":"x"}`: {
		method: "GET", host: "shop.example", path: "/a", query: "b=1", agent: "x", lacks: lacks{latency: true},
	},
	`{"@timestamp":"2030-11-11T12:00:00Z","client":"192.0.2.1","method":"GET","uri":"/a","status":"200"}`: {
		method: "GET", path: "/a", lacks: lacks{query: true, referer: true, agent: true, latency: true},
	},
}

func TestDialects(t *testing.T) {
	p := parser{proxies: request.Proxies{netip.MustParsePrefix("10.0.0.0/8")}}
	for line, want := range dialects {
		want.at, want.client, want.size = noon.UnixNano(), netip.MustParseAddr("192.0.2.1"), len(line)
		got, err := p.parse(line)
		got.status = 0 // TestALimitCountsByTheLoggedStatus reads it
		if err != nil || got != want {
			t.Errorf("%s:\n got %+v, %v\nwant %+v", line, got, err, want)
		}
	}
}

func TestJSONThatWouldTakeAGuessIsRefusedWithItsCause(t *testing.T) {
	const good = `{"remote_addr":"192.0.2.1","time_iso8601":"2030-11-11T12:00:00Z","request":"GET /a HTTP/1.1","status":"200"}`
	for _, c := range []struct {
		old, new string
		why      error
	}{
		{"remote_addr", "ip", errNoClient},
		{"time_iso8601", "at", errNoTime},
		{"time_iso8601", "msec", errTime},
		{`"request"`, `"line"`, errNoRequest},
		{"GET /a HTTP/1.1", "/a", errNoRequest},
		{"GET /a HTTP/1.1", "", errRequest},
		{"status", "code", errNoStatus},
		{"/a", `/\x22`, errEscape},
	} {
		_, err := try(t, fourASecond, sortMemory, strings.Replace(good, c.old, c.new, 1))
		if err == nil || !strings.Contains(err.Error(), c.why.Error()) {
			t.Errorf("with %s for %s: got %v, want %v", c.new, c.old, err, c.why)
		}
	}
}

func FuzzLine(f *testing.F) {
	for line := range dialects {
		f.Add(line)
	}
	set, _ := rules.Parse([]byte(shopRoute + "limits: [{name: r, desc: x, resource: '*', key: [query:b, host, path], threshold: 4}]"))
	e := engine.New()
	if err := e.Apply(set); err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, line string) {
		p := parser{proxies: request.Proxies{netip.MustParsePrefix("10.0.0.0/8")}}
		got, err := p.parse(line)
		if err != nil {
			return
		}
		if got.at <= 0 || got.latency < 0 || got.at+got.latency < 0 || !got.client.IsValid() || got.method == "" || got.path[0] != '/' {
			t.Fatalf("accepted as %+v", got)
		}
		var c engine.Call
		e.Route(&c, &got, got.at)
		c.Finish(got.outcome, got.at)
	})
}

// peakHeap reads through, and notes the most heap in use meanwhile.
type peakHeap struct {
	io.Reader
	reads int
	most  uint64
}

func (p *peakHeap) Read(data []byte) (int, error) {
	if p.reads++; p.reads%16 == 0 {
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		p.most = max(p.most, stats.HeapInuse)
	}
	return p.Reader.Read(data)
}

// BenchmarkReplay plays 2,000 requests a second from 50,000 clients, up to 2 s out of order.
func BenchmarkReplay(b *testing.B) {
	set, _ := rules.Parse([]byte(shopRoute + `limits:
  - {name: per-ip, desc: x, resource: shop, key: [ip], algorithm: token-bucket, threshold: 1}
  - {name: total, desc: x, resource: shop, threshold: 1500}
breakers: [{name: errors, desc: x, resource: shop, strategy: error-ratio, threshold: 0.5}]`))
	for _, c := range []struct {
		name    string
		line    func(time.Duration, string, string, int) string
		lines   int
		gzipped bool
	}{{"combined-1M", combined, 1e6, false}, {"combined-4M", combined, 4e6, false}, {"gzip-1M", combined, 1e6, true}, {"json-1M", own, 1e6, false}} {
		b.Run(c.name, func(b *testing.B) {
			file := writeLog(b, c.gzipped, c.lines, c.line)
			log := peakHeap{Reader: file}
			for b.Loop() {
				_, _ = file.Seek(0, io.SeekStart)
				if result, err := Run(set, nil, Log{c.name, &log}); err != nil || result.Pass+result.Block != int64(c.lines) {
					b.Fatal(result, err)
				}
			}
			b.ReportMetric(float64(log.most)/1e6, "peak-heap-MB")
		})
	}
}

func writeLog(b *testing.B, gzipped bool, lines int, line func(time.Duration, string, string, int) string) *os.File {
	file, err := os.Create(filepath.Join(b.TempDir(), "access.log"))
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { file.Close() })
	buffered := bufio.NewWriter(file)
	defer buffered.Flush()
	var out io.Writer = buffered
	if gzipped {
		zip := gzip.NewWriter(buffered)
		defer zip.Close()
		out = zip
	}
	random := rand.New(rand.NewPCG(1, 2))
	for i := range lines {
		at, client := time.Duration(i)*time.Second/2000+time.Duration(random.Int64N(2e9)), random.IntN(50_000)
		_, err := io.WriteString(out, line(at, fmt.Sprintf("10.1.%d.%d", client/256, client%256), fmt.Sprintf("/shop/items/%d", random.IntN(1e5)), 200))
		if err != nil {
			b.Fatal(err)
		}
	}
	return file
}
