package denylist

import (
	"slices"
	"testing"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

func listedSet(t *testing.T) *rules.Set {
	set, err := rules.Parse([]byte(`
limits:
  - {name: per-ip, desc: d, resource: api, key: [ip], threshold: 1}
access:
  - {name: bots, desc: d, resource: "*", key: [ip], deny: [192.0.2.1, 192.0.2.2, 203.0.113.0/24]}
  - {name: trial, desc: d, resource: api, key: [ip], deny: [192.0.2.9], mode: shadow}
  - {name: elsewhere, desc: d, resource: admin, key: [ip], deny: [192.0.2.9]}`))
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func TestOnlyWhatIsEnforcedOnALimitsResourceCountsAsBlocked(t *testing.T) {
	set := listedSet(t)
	var listed []wire.KeyCount
	for _, key := range []string{"192.0.2.1", "192.0.2.9", "203.0.113.7"} {
		listed = append(listed, wire.KeyCount{KeyID: wire.KeyID{Key: key}})
	}
	got, more := Blocks(set, set.Limits[0], listed, 1)
	want := []record.Block{
		{KeyID: listed[2].KeyID, List: "bots", Range: "203.0.113.0/24"},
		{KeyID: listed[0].KeyID, List: "bots"},
		{KeyID: wire.KeyID{Key: "203.0.113.0/24"}, List: "bots"},
	}
	if !slices.Equal(got, want) || more != 1 {
		t.Errorf("got %v and %d more, want %v and 1 more", got, more, want)
	}
}
