package rules

import (
	"bytes"
	"encoding/json"
	"math"
	"slices"
	"strings"
)

// MaxFairKeys bounds the work of a decision, which weighs each key of fairBy.
const MaxFairKeys = 4

// misfitThreshold makes a limit invalid whose algorithm and threshold come from two edits, if
// "no ceiling" would turn into "refuse all" or the reverse. A merge or an undo then leaves it alone.
const misfitThreshold = -1

// CountsInFlight reports whether the limit holds down the calls under way, and not a rate.
func (l *Limit) CountsInFlight() bool { return l.Algorithm == Concurrency || l.Algorithm == Adaptive }

// HasThreshold is false for an adaptive limit with no ceiling, whose Threshold of 0 does not refuse all.
func (l *Limit) HasThreshold() bool { return l.Algorithm != Adaptive || l.Threshold != 0 }

// lacksThreshold reports whether owner is a limit that goes without one.
func lacksThreshold(owner any) bool {
	l, ok := owner.(*Limit)
	return ok && !l.HasThreshold()
}

// shown is the limit as JSON has it: without a threshold that it does not have, and without its MarshalJSON.
func (l *Limit) shown() any {
	type fields Limit
	if l.HasThreshold() {
		return (*fields)(l)
	}
	return struct {
		*fields
		Threshold float64 `json:"threshold,omitempty"`
	}{fields: (*fields)(l)}
}

// MarshalJSON leaves out a threshold that the limit does not have.
func (l Limit) MarshalJSON() ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false) // the caller's encoder escapes, if it is set to
	err := encoder.Encode(l.shown())
	return out.Bytes(), err
}

// LimitsLast encodes to the JSON of s with its sections in another order. That takes half the
// time, as encoding/json copies and checks all that each limit's MarshalJSON writes.
func (s *Set) LimitsLast() any {
	limits := make([]any, len(s.Limits))
	for i, l := range s.Limits {
		limits[i] = l.shown()
	}
	return struct {
		*Set
		Limits []any `json:"limits,omitempty"`
	}{s, limits}
}

// FairKeysOf returns the keys by which a rule refuses the heaviest first, if it does.
func FairKeysOf(r Rule) []Key { return valueOf[[]Key](r, "fairBy") }

// CountsKeys reports whether instances report the rule's busiest keys.
func CountsKeys(r Rule) bool {
	return r.Kind() == KindLimit && len(KeyOf(r)) > 0 || len(FairKeysOf(r)) > 0
}

// JoinKeys writes keys as they are typed in a list.
func JoinKeys(keys []Key) string {
	words := make([]string, len(keys))
	for i, key := range keys {
		words[i] = string(key)
	}
	return strings.Join(words, ", ")
}

func fairByField(preview Preview) Field {
	return Field{
		Path: "fairBy", Preview: preview, Export: Noted("Sentinel refuses whoever comes next, and not the heaviest keys first"),
		Control: Commas, Label: "Refuse the heaviest first, by", Example: "header:X-User-Id, ip",
		Help: "When there is not room for all, those who send most are refused first. Each key is judged by itself.",
	}
}

// zeroCeiling is said of a written 0: other limits refuse all at 0, and this one would have no ceiling.
const zeroCeiling = "is a ceiling for algorithm adaptive: write 1 or more, or leave it out; to refuse all, use algorithm concurrency"

func (c checker) adaptive(l *Limit) {
	c.must(l.Threshold == math.Trunc(l.Threshold), "threshold", "must be a whole number of calls for algorithm adaptive")
	c.must(len(l.Key) == 0, "key", "does not apply to algorithm adaptive, which finds one total; to tell callers apart, use fairBy")
	c.must(l.Scope != Cluster, "scope", "algorithm adaptive needs no cluster scope: each instance finds its own share")
	c.must(l.Related == "", "related", "does not apply to algorithm adaptive, which times the calls that it admits")
	const needless = "does not apply to algorithm adaptive"
	c.must(l.Window == DefaultWindow, "window", needless)
	c.must(l.WarmUp == 0, "warmUp", needless)
	c.must(l.Cost == 1, "cost", needless)
}

func (c checker) limitFairness(l *Limit) {
	if len(l.FairBy) == 0 {
		return
	}
	c.must(len(l.Key) == 0, "fairBy", "shares out one total, so it applies only to a limit without a key")
	c.must(l.Related == "", "fairBy", "cannot be combined with related, which counts other requests than it refuses")
	c.fairKeys(l.FairBy)
}

func (c checker) fairKeys(keys []Key) {
	if len(keys) > MaxFairKeys {
		c.fail("fairBy", "has more than the limit of %d keys", MaxFairKeys)
		return
	}
	for i, key := range keys {
		if slices.Contains(keys[:i], key) {
			c.bad("fairBy", string(key), "%s is given twice")
		}
		c.key("fairBy", key)
	}
}
