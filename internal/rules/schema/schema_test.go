package schema

import (
	"bytes"
	"encoding/json"
	"os"
	"regexp"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v4"

	"github.com/sluice-gateway/sluice/internal/rules"
)

var fixtures = []string{
	"guard/testdata/rules.yaml", "test/formats/rules.yaml", "test/formats/testdata/1/rules.yaml",
	"cmd/sluice/demo/gateway.yaml", "cmd/sluice/demo/order.yaml",
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile("../../../" + path)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

// document reads YAML or JSON as an editor does, with none of Sluice's own leniency.
func document(t *testing.T, text []byte) any {
	t.Helper()
	var value any
	if err := yaml.Unmarshal(text, &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func compile(t *testing.T, text []byte, fragment string) *jsonschema.Schema {
	t.Helper()
	const address = "file:///rules.schema.json"
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource(address, document(t, text)); err != nil {
		t.Fatal(err)
	}
	compiled, err := compiler.Compile(address + fragment)
	if err != nil {
		t.Fatal(err)
	}
	return compiled
}

func TestTableIsInTheCommittedSchema(t *testing.T) {
	if !bytes.Equal(read(t, "docs/rules.schema.json"), File()) {
		t.Error("docs/rules.schema.json is out of date: run make generate")
	}
}

func TestFixturesAreValidAsWrittenAndAsEncoded(t *testing.T) {
	components, err := json.Marshal(Schema{"$defs": Components("#/$defs/")})
	if err != nil {
		t.Fatal(err)
	}
	forEditors, forAPI := compile(t, File(), ""), compile(t, components, "#/$defs/"+SetName)
	files := map[string][]byte{}
	for _, path := range fixtures {
		files[path] = read(t, path)
	}
	const page = "docs/reference/rules.md"
	files[page] = regexp.MustCompile("(?s)```yaml\n(.*?)```").FindSubmatch(read(t, page))[1]
	for path, text := range files {
		if err := forEditors.Validate(document(t, text)); err != nil {
			t.Errorf("%s: %v", path, err)
		}
		set, err := rules.Parse(text)
		if err != nil {
			t.Fatalf("%s: %v", path, err)
		}
		if err := forAPI.Validate(document(t, rules.EncodeJSON(set))); err != nil {
			t.Errorf("%s as the API gives it: %v", path, err)
		}
	}
}

func TestSchemaAndParserAgree(t *testing.T) {
	const (
		limit = "limits: [{name: n, desc: d, resource: r, "
		group = "groups: [{name: n, desc: d, "
	)
	schema := compile(t, File(), "")
	for text, valid := range map[string]bool{
		"{}":                                              true,
		"limits:":                                         true,
		limit + "threshold: '5', key: ip}]":               true,
		limit + "threshold: 5, window: 1m30s}]":           true,
		limit + "threshold: 5, window: 1d}]":              true,
		limit + "threshold: 5, window: null}]":            true,
		group + "match: {query: {a: 1, b: {}}}}]":         true,
		limit + "threshold: 5, key: host, keyFilter: a}]": true,

		"limitz: []":                              false,
		limit + "window: 1s}]":                    false,
		limit + "threshold: many}]":               false,
		limit + "threshold: 5, windw: 1s}]":       false,
		limit + "threshold: 5, window: 60}]":      false,
		limit + "threshold: 5, window: soon}]":    false,
		limit + "threshold: 5, algorithm: x}]":    false,
		limit + "threshold: 5, cost: 1.5}]":       false,
		limit + "threshold: 5, refusal: {a: 1}}]": false,
		group + "priority: low}]":                 false,
		group + "match: {query: {a: {is: 1}}}}]":  false,
	} {
		_, parseErr := rules.Parse([]byte(text))
		schemaErr := schema.Validate(document(t, []byte(text)))
		if (parseErr == nil) != valid || (schemaErr == nil) != valid {
			t.Errorf("%s: want valid %t; the parser says %v, and the schema %v", text, valid, parseErr, schemaErr)
		}
	}
}
