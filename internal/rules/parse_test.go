package rules

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"
)

const everyKind = `
settings: {originHeader: X-Caller}
routes:
  - name: orders
    desc: Order service
    match:
      paths: [/api/order/**, "/o/{id:\\d{1,9}}"]
      methods: [GET, POST]
      hosts: ["*.example.com"]
      headers: {X-Canary: "1", X-Any: {}}
      query: {v: {regex: "[12]"}}
    upstreams: [http://127.0.0.1:9001, lb://order-service]
    weights: {"lb://order-service": 3}
    stripPrefix: 1
    rewrite: {regex: "^/o/(?<id>.*)", to: "/order/${id}"}
    requestHeaders: {remove: [Cookie], set: {X-From: gateway}}
    timeout: 5s
groups:
  - {name: 下单/创建, desc: "Checkout\n kept apart", match: {paths: [/api/order/create]}, priority: high}
limits:
  - name: per-user
    desc: Stops scripts
    resource: orders
    key: [header:X-User-Id]
    algorithm: token-bucket
    threshold: 50
    burst: 100
    exceptions: {vip-1: 500, "007": 0}
    refusal: {status: 200, body: '{"busy":true}', contentType: application/json}
  - {name: pay, desc: The bank, resource: "*", algorithm: leaky-bucket, threshold: 0.5, maxWait: 0s}
breakers:
  - {name: slow, desc: Room to recover, resource: orders, strategy: slow-ratio, threshold: 0.5, slowerThan: 200ms}
access:
  - {name: partners, desc: Partners only, resource: orders, key: [ip], allow: [192.0.2.0/24, "2001:db8::1"]}
system:
  - {name: last-line, desc: Sheds load, maxCpu: 0.8, maxConcurrency: 0}
`

func mustParse(t testing.TB, text string) *Set {
	t.Helper()
	s, err := Parse([]byte(text))
	if err != nil {
		t.Fatalf("%v\nin:\n%s", err, text)
	}
	return s
}

func TestParseKeepsWhatWasWritten(t *testing.T) {
	s := mustParse(t, everyKind)
	want := &Limit{
		Meta: Meta{"pay", "The bank"}, Resource: "*", Algorithm: LeakyBucket, Threshold: 0.5, MaxWait: new(Duration(0)),
	}
	if !reflect.DeepEqual(s.Limits[1], want) {
		t.Errorf("got %+v, want %+v", s.Limits[1], want)
	}
	if got := s.Routes[0].Match.Headers; got["X-Canary"].Exact != "1" || len(got) != 2 {
		t.Errorf("headers: %+v", got)
	}
	checkRoundTrips(t, s)
}

func checkRoundTrips(t *testing.T, s *Set) {
	t.Helper()
	for _, text := range [][]byte{EncodeYAML(s), EncodeJSON(s)} {
		if back := mustParse(t, string(text)); !reflect.DeepEqual(back, s) {
			t.Errorf("changed by %v on the way through:\n%s", Diff(s, back, nil), text)
		}
	}
	var back Set
	if err := json.Unmarshal(EncodeJSON(s), &back); err != nil || !reflect.DeepEqual(&back, s) {
		t.Errorf("encoding/json: %v, changes %v", err, Diff(s, &back, nil))
	}
}

func TestParseForgivesSpelling(t *testing.T) {
	want := &Set{Limits: []*Limit{{
		Meta: Meta{"a", "d"}, Resource: "r", Key: []Key{"header:X-Id"}, Algorithm: TokenBucket, Threshold: 5, Window: Window(24 * time.Hour),
	}}}
	for _, text := range []string{
		"\ufeffLimits:\r\n\r\n- NAME: a\r\n  desc: d\r\n  resource: r\r\n  key: Header:X-Id\r\n  algorithm: TOKEN_BUCKET\r\n  threshold: ' 5'\r\n  window: 1D\r\n",
		"{\n\t\"limits\": {\"name\":\"a\",\"desc\":\"d\",\"resource\":\"r\",\"key\":[\"header:X-Id\"]," +
			"\"algorithm\":\"token-bucket\",\"threshold\":5.0,\"window\":\"24h\",\"burst\":null}}",
		"```yaml\nlimits: {name: a, desc: d, resource: r, key: header:X-Id, algorithm: token-bucket, threshold: 5, window: 24h}\n```\n",
		"---\n{limits: [{<<: {name: x, desc: d}, name: a, resource: r, key: [header: X-Id], algorithm: tokenBucket, threshold: 5, window: 24 h}]}\n---\n",
	} {
		if got := mustParse(t, text); !reflect.DeepEqual(got, want) {
			t.Errorf("%q differs by %v", text, Diff(want, got, nil))
		}
	}
	if got := mustParse(t, "{}"); len(got.All()) != 0 {
		t.Errorf("{} gave %v", got)
	}
}

func TestParseNamesTheCause(t *testing.T) {
	const limit = "limits:\n- name: a\n  desc: d\n  resource: r\n"
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := range 9 {
		bomb += fmt.Sprintf("a%d: &a%d [%s]\n", i+1, i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 9))
	}
	for _, c := range []struct{ text, want string }{
		{" \n# nothing\n", "the file is empty"},
		{"[]", "sluice import"},
		{"{}\n---\n{}", "line 3: a second YAML document"},
		{"limits: \xff", "line 1: not valid UTF-8"},
		{"\nlimits: \x00", "line 2: holds a NUL"},
		{"{\"limits\": [\n{\"name\": \"a\"", "line 2: not valid JSON"},
		{"limits:\n- resource: *\n", `in quotes: "*"`},
		{strings.Repeat("[", 100) + strings.Repeat("]", 100), "nested more than 32"},
		{"a: &a [*a]", "nested more than 32"},
		{bomb, "aliases expand"},
		{strings.Repeat(" ", MaxFileSize+1), "limit of 8 MiB"},
		{"limit: []", `line 1: limits: unknown field "limit"; did you mean "limits"?`},
		{limit, `line 2: rule "a": threshold: is required`},
		{limit + "  treshold: 5", `line 5: rule "a": threshold: unknown field "treshold"; did you mean "threshold"?`},
		{limit + "  threshold: -1", `line 5: rule "a": threshold: must not be negative`},
		{limit + "  threshold: .nan", `line 5: rule "a": threshold: must be a number`},
		{limit + "  threshold: 1\n  Threshold: 2", `line 6: rule "a": threshold: is given twice`},
		{limit + "  threshold: 1\n  window: 10", `line 6: rule "a": window: must be a duration with its unit`},
		{limit + "  threshold: 1\n  window: 0s", `line 6: rule "a": window: must be above 0`},
		{limit + "  threshold: 1\n  key:\n  - ip\n  - user", `line 8: rule "a": key: "user" is not one of`},
		{limit + "  threshold: 1\nsystem:\n- {name: a, desc: d, maxQps: 1}", `line 7: rule "a": name: is already the name`},
		{`{"system": [{"name": "a", "desc": "x\u0000", "maxQps": 1}]}`, "no NUL"},
		{"limits: [null]", "expected an object"},
	} {
		_, err := Parse([]byte(c.text))
		if problems, _ := errors.AsType[Problems](err); len(problems) != 1 || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.80q:\n got %v\nwant only %s", c.text, err, c.want)
		}
	}
}

func TestProblemsAreCapped(t *testing.T) {
	_, err := Parse([]byte("limits:\n" + strings.Repeat("- {}\n", 1000)))
	if problems, ok := errors.AsType[Problems](err); !ok || len(problems) != MaxProblems+1 {
		t.Errorf("got %d problems", len(problems))
	}
}

func TestParseRuleReadsAForm(t *testing.T) {
	got, err := ParseRule(KindLimit,
		[]byte(`{"name":" a ","desc":"d","resource":"r.*","regex":"on","threshold":"0","burst":"","key":"","maxWait":"","refusal":{"status":""}}`))
	if want := (&Limit{Meta: Meta{"a", "d"}, Resource: "r.*", Regex: true}); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(everyKind))
	f.Add(EncodeJSON(mustParse(f, everyKind)))
	f.Add([]byte("limits: [&a {name: a, desc: d, resource: r, threshold: 1}, {<<: *a, name: b}]"))
	f.Fuzz(func(t *testing.T, data []byte) {
		s, err := Parse(data)
		if err != nil {
			if problems, _ := errors.AsType[Problems](err); len(problems) == 0 {
				t.Fatalf("the error is no list of problems: %#v", err)
			}
			return
		}
		if err := s.Validate(); err != nil {
			t.Fatalf("parsed, but not valid: %v", err)
		}
		_ = Lint(s)
		checkRoundTrips(t, s)
	})
}

func manyLimits(n int) *Set {
	s := new(Set)
	for i := range n {
		s.Limits = append(s.Limits, &Limit{
			Meta: Meta{fmt.Sprint("limit-", i), "Stops one account from scripting the sale"}, Resource: fmt.Sprint("route-", i/5),
			Key: []Key{"header:X-User-Id"}, Algorithm: TokenBucket, Threshold: float64(i), Window: Window(time.Minute),
		})
	}
	return s
}

func BenchmarkTenThousandRules(b *testing.B) {
	s, twin := manyLimits(10_000), manyLimits(10_000)
	asJSON, asYAML := string(EncodeJSON(s)), string(EncodeYAML(s))
	for name, run := range map[string]func(){
		"ParseJSON":  func() { mustParse(b, asJSON) },
		"ParseYAML":  func() { mustParse(b, asYAML) },
		"EncodeYAML": func() { EncodeYAML(s) },
		"Validate":   func() { _ = s.Validate() },
		"DiffShared": func() { Diff(s, s, nil) },
		"DiffEqual":  func() { Diff(s, twin, nil) },
		"Merge":      func() { Merge(s, twin, s) },
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				run()
			}
		})
	}
}
