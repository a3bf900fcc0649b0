package rules

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"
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

// fillWithText makes every text and map key under v that one, in lists of two and maps of one.
func fillWithText(v reflect.Value, text string) {
	switch v.Kind() {
	case reflect.String:
		v.SetString(text)
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fillWithText(v.Elem(), text)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		fillWithText(v.Index(0), text)
		fillWithText(v.Index(1), text)
	case reflect.Map:
		entry := reflect.New(v.Type().Elem()).Elem()
		fillWithText(entry, text)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.ValueOf(text), entry)
	case reflect.Struct:
		for _, f := range schemaOf(v.Type()).fields {
			fillWithText(v.FieldByIndex(f.index), text)
		}
	default:
	}
}

func FuzzTheYAMLLibraryReadsWhatTheJSONSays(f *testing.F) {
	for _, text := range []string{
		"", "plain words", "it's", `say "no"`, "a #b", "#a", "two\nlines\n", "  leading", "trailing ", "yes", "null", "~", "1e3", "0x1F", "1_000",
		".inf", "2027-01-04", "12:30:45", "秒杀，每人一件", "a: b", "- a", "---", "...", "<<", "[a]", "a, b", "*a", "!a", "\u0085", "\ufeff", "🛒",
		strings.Repeat("k", maxSimpleKey), strings.Repeat("long ", 300),
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var set Set
		fillWithText(reflect.ValueOf(&set).Elem(), strings.ToValidUTF8(text, "?"))
		var read, want any
		file := EncodeYAML(&set)
		if err := yaml.Load(file, &read); err != nil {
			t.Fatalf("%v in:\n%s", err, file)
		}
		if err := json.Unmarshal(EncodeJSON(&set), &want); err != nil {
			t.Fatal(err)
		}
		if got, want := rawJSON(read), rawJSON(want); string(got) != string(want) {
			t.Errorf("%q came back as\n%s\nand not\n%s", text, got, want)
		}
	})
}
