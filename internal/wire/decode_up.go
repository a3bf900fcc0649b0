package wire

import (
	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

var upOptions = jsonv2.JoinOptions(
	// Two names that an instance could not write as UTF-8 may arrive as one.
	jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true),
	jsonv2.WithUnmarshalers(jsonv2.UnmarshalFromFunc(decodePackedReport)),
)

// DecodeUp reads a message for a console. Read its reports' counts with EachResource and EachRule: they stay
// packed, as a large fleet's would take hundreds of megabytes each second as maps, only to be added up.
func DecodeUp(message []byte) (up Up, err error) {
	err = jsonv2.Unmarshal(message, &up, upOptions)
	return up, err
}

func decodePackedReport(decoder *jsontext.Decoder, r *Report) error {
	return jsonv2.UnmarshalDecode(decoder, &struct {
		*Report
		Resources *packedByName `json:"resources"`
		Rules     *packedByName `json:"rules"`
	}{r, &r.packedResources, &r.packedRules})
}

// EachResource visits the counts of each resource, packed or not. They and the name hold only during the visit.
func (r *Report) EachResource(visit func(name []byte, c *Counts)) {
	eachOf(r.Resources, r.packedResources, visit)
}

// EachRule is EachResource for rules.
func (r *Report) EachRule(visit func(name []byte, c *Counts)) { eachOf(r.Rules, r.packedRules, visit) }

func eachOf(plain CountsByName, packed packedByName, visit func(name []byte, c *Counts)) {
	for name, c := range plain {
		visit([]byte(name), &c)
	}
	_ = packed.each(visit) // it has been checked, or is empty
}
