package api

import (
	"encoding/json"

	"github.com/sluice-gateway/sluice/internal/rules"
)

// RuleFile is a rule set in a body: an object, or a string that holds a file. Its receiver keeps
// it as text until Parse, which is strict and names each mistake by its line.
type RuleFile struct {
	sent     *rules.Set
	received []byte
}

// RuleFileOf returns a set as it is sent. That of nil is absent.
func RuleFileOf(set *rules.Set) RuleFile { return RuleFile{sent: set} }

// MarshalJSON implements json.Marshaler.
func (f RuleFile) MarshalJSON() ([]byte, error) {
	if f.sent == nil {
		return []byte("null"), nil
	}
	return json.Marshal(f.sent.LimitsLast())
}

// UnmarshalJSON implements json.Unmarshaler.
func (f *RuleFile) UnmarshalJSON(data []byte) error {
	switch {
	case string(data) == "null":
		f.received = nil
	case data[0] == '"':
		var text string
		err := json.Unmarshal(data, &text)
		f.received = append([]byte{}, text...) // an empty file is not an absent one
		return err
	default:
		f.received = append([]byte{}, data...)
	}
	return nil
}

// Given reports whether the body that was received had rules.
func (f RuleFile) Given() bool { return f.received != nil }

// Parse reads the rules that were received.
func (f RuleFile) Parse() (*rules.Set, error) { return rules.Parse(f.received) }

// RuleSet is a RuleFile that is always an object.
type RuleSet struct{ RuleFile }

// RuleFileFields are the fields of requests that hold a file of rules, which has limits of its own.
var RuleFileFields = []string{"rules", "content"}
