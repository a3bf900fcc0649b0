package rules

import (
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestYAMLIsLaidOutAsPeopleWriteIt(t *testing.T) {
	file := `settings:
  originHeader: X-Caller
routes:
  - name: api
    desc: '#1: the shop''s API'
    match:
      paths: [/a/**, /b]
      headers:
        X-Any: {}
        X-Canary:
          exact: "1"
    upstreams:
      - http://127.0.0.1:9001
limits:
  - name: cap
    desc: 秒杀，每人一件
    resource: api
    key: [host]
    threshold: 0.5
    window: 1m
    exceptions:
      ? ` + strings.Repeat("k", 2000) + `
      : 2
      "true": 1
`
	if got := string(EncodeYAML(mustParse(t, file))); got != file {
		t.Errorf("got:\n%s", got)
	}
}

func TestAnyTextSurvivesYAML(t *testing.T) {
	pieces := rapid.SampledFrom([]string{
		"a", "words", "/", " ", ":", "#", "'", `"`, "-", "?", "*", "&", "!", "|", ">", "%", "@", "`", ",", "[", "}", "\\", "---", "...", "<<", "~",
		"1", ".", "e3", "null", "false", "yes", "\n", "\t", "\u00a0", "\u2028", "\ufeff", "秒", "🛒", strings.Repeat("long ", 30),
	})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(pieces, 1, 5).Draw(t, "pieces"), "")
		set := &Set{
			Limits: []*Limit{{Meta: Meta{"a", "d"}, Resource: "r", Key: []Key{"ip"}, Refusal: Answer{Body: text}}},
			Access: []*Access{{Meta: Meta{"b", "d"}, Resource: "r", Key: []Key{"header:X-Id"}, Deny: []string{text}}},
		}
		set.Limits[0].Exceptions = map[string]float64{text: 1}
		file := EncodeYAML(set)
		root, err := parseDocument(file)
		if err != nil {
			t.Fatalf("%v in:\n%s", err, file)
		}
		limit, list := &root.Get("limits").Items[0], &root.Get("access").Items[0]
		got := []string{limit.Get("refusal").Get("body").Text, limit.Get("exceptions").Items[0].Key, list.Get("deny").Items[0].Text}
		if !reflect.DeepEqual(got, []string{text, text, text}) {
			t.Fatalf("%q came back as %q from:\n%s", text, got, file)
		}
		if isPlain(text) && quoteYAML(text) != text {
			t.Fatalf("%q is taken as plain, and the library writes %s", text, quoteYAML(text))
		}
	})
}
