package wire

import (
	"encoding/json"
	"reflect"
	"testing"
)

func TestDecodeUpReadsWhatAnInstanceWrites(t *testing.T) {
	report := Report{
		N: 7, Second: 9, Total: Counts{Pass: 3}, Found: map[string]float64{"room": 1.5},
		Refusals: []Refusal{{Rule: "cap", KeyID: KeyID{Key: "ann"}}},
		Resources: CountsByName{
			"slow": {Pass: 2, Block: 1, BlockedBy: map[string]int64{"cap": 1}, Latency: []int64{0, 0, 2}, LatencyMicros: 400},
			"fast": {Pass: 1, Block: 4, BlockedBy: map[string]int64{"other": 4}, Latency: []int64{1}},
			"idle": {Shadow: 1},
		},
		Rules: CountsByName{"cap": {Pass: 2, Block: 1}},
	}
	sent := Up{
		Clock: 5, Status: &Status{Version: 2, Side: Side{Labels: Labels{"zone": "a"}}}, Envelope: json.RawMessage(`{"format":1}`),
		Reports: []Report{report, {N: 8}},
	}
	message, err := json.Marshal(sent)
	if err != nil {
		t.Fatal(err)
	}
	got, err := DecodeUp(message)
	if err != nil {
		t.Fatal(err)
	}
	clear(message) // a console uses its buffer again
	gather := func(each func(func([]byte, *Counts))) (all CountsByName) {
		each(func(name []byte, c *Counts) {
			if all == nil {
				all = CountsByName{}
			}
			sum := all[string(name)]
			sum.Add(*c)
			all[string(name)] = sum
		})
		return all
	}
	for i := range got.Reports {
		r := &got.Reports[i]
		r.Resources, r.Rules = gather(r.EachResource), gather(r.EachRule)
		r.packedResources, r.packedRules = nil, nil
	}
	if !reflect.DeepEqual(got, sent) {
		t.Errorf("got %+v, want %+v", got, sent)
	}
}

func TestDecodeUpRefusesCorruptCounts(t *testing.T) {
	for _, packed := range []string{"", "!", "AgJh", "AgJhAgA="} {
		if _, err := DecodeUp([]byte(`{"reports": [{"resources": "` + packed + `"}]}`)); err == nil {
			t.Errorf("%q was accepted", packed)
		}
	}
}
