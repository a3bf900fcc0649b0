package rules

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestAnAmendmentCannotWriteAZeroThatWouldTurnIntoTheDefault(t *testing.T) {
	for _, spec := range kindTable {
		for _, f := range spec.Fields {
			if !f.NeverZero {
				continue
			}
			var d decoder
			d.amended(New(spec.Kind), map[string]json.RawMessage{f.Path: json.RawMessage("0")})
			if !strings.Contains(d.problems.Error(), f.Path+": must be above 0") {
				t.Errorf("%s %s set to 0 gave: %v", spec.Kind, f.Path, d.problems)
			}
		}
	}
}
