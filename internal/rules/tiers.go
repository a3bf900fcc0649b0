package rules

import (
	"maps"
	"slices"
	"strings"

	"github.com/sluice-gateway/sluice/internal/rules/tree"
)

// MaxTiers is how many tiers one limit may name: far more than a price list has.
const MaxTiers = 64

// UsesTierTable reports whether the limit looks its key up in the app's tier table.
func (l *Limit) UsesTierTable() bool { return len(l.Tiers) > 0 && l.TierBy == "" }

// UsesTierTable reports whether some limit does. One that is off counts, as it may be on at any moment.
func (s *Set) UsesTierTable() bool { return slices.ContainsFunc(s.Limits, (*Limit).UsesTierTable) }

// TableTiers lists the tiers that the table may give a key, sorted: those of the limits that use it.
func (s *Set) TableTiers() []string {
	var names []string
	for _, l := range s.Limits {
		if l.UsesTierTable() {
			names = slices.AppendSeq(names, maps.Keys(l.Tiers))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// TableKeysAreSecret reports whether some limit looks up a key that may be a credential.
func (s *Set) TableKeysAreSecret() bool {
	return slices.ContainsFunc(s.Limits, func(l *Limit) bool { return l.UsesTierTable() && slices.ContainsFunc(l.Key, Key.Secret) })
}

// TableKey returns the key by which all limits that use the table look it up, or nil if they differ.
func (s *Set) TableKey() []Key {
	var shared []Key
	for _, l := range s.Limits {
		if !l.UsesTierTable() {
			continue
		}
		if shared != nil && !slices.Equal(shared, l.Key) {
			return nil
		}
		shared = l.Key
	}
	return shared
}

// LintTierTable warns of each tier that the table gives some keys and that no limit of s has.
func LintTierTable(s *Set, keysByTier map[string]int64) (warnings Problems) {
	known := s.TableTiers()
	for _, tier := range sortedKeys(keysByTier) {
		if !slices.Contains(known, tier) {
			const text = "the tier table puts keys in the tier %s (%d in all), which no limit takes from it, so they get the plain threshold"
			warnings.Add(Problem{Field: "tiers"}.Saying(text, tree.Quote(tier), Tally(keysByTier[tier])))
		}
	}
	return warnings
}

// LintUnfilledTiers warns of each limit that takes its tiers from the table, if that has no key in any of them.
func LintUnfilledTiers(s *Set, keysByTier map[string]int64) (warnings Problems) {
	hasKeys := func(tier string) bool { return keysByTier[tier] > 0 }
	for _, l := range s.Limits {
		if l.UsesTierTable() && !slices.ContainsFunc(sortedKeys(l.Tiers), hasKeys) {
			const text = "the app's tier table has no key in any of this limit's tiers, so every key gets the plain threshold until you put it in one"
			warnings.Add(Problem{Rule: l.Name, Field: "tiers"}.Saying(text))
		}
	}
	return warnings
}

// LostTiers warns of each tier in use that a limit had in before and lacks in after, though another limit keeps it.
func LostTiers(before, after *Set, renames map[string]string, keysByTier map[string]int64) (warnings Problems) {
	known := after.TableTiers()
	for _, old := range before.Limits {
		if !old.UsesTierTable() {
			continue
		}
		name, renamed := renames[old.Name]
		if !renamed {
			name = old.Name
		}
		next, stays := after.Find(name).(*Limit)
		if !stays {
			continue
		}
		for _, tier := range sortedKeys(old.Tiers) {
			_, kept := next.Tiers[tier]
			if (kept && next.UsesTierTable()) || keysByTier[tier] == 0 || !slices.Contains(known, tier) {
				continue
			}
			const text = "no longer takes the tier %s from the tier table, so its keys (%d in all) get this limit's plain threshold"
			warnings.Add(Problem{Rule: name, Field: "tiers"}.Saying(text, tree.Quote(tier), Tally(keysByTier[tier])))
		}
	}
	return warnings
}

var tiersField = Field{
	Path:    "tiers",
	Export:  Refused("Sentinel has no tiers, and would hold every key to the plain threshold; use exceptions for a Java app"),
	Preview: Modelled,
	Control: Pairs, Label: "Tiers", Example: "pro: 1000", Help: "A tier and its threshold. A key with no tier gets the threshold above.",
}

var tierByField = Field{
	Path:    "tierBy",
	Export:  Dropped, // it comes only with tiers, which are refused
	Preview: Unknowable("The tier that a request named is not recorded, so counts cannot tell what this limit would refuse."),
	Label:   "Read the tier from", Example: "header:X-Plan", Help: "If empty, the app's tier table gives the tier of each key.",
}

func (c checker) limitTiers(l *Limit) {
	if l.TierBy != "" {
		c.key("tierBy", l.TierBy)
		c.must(len(l.Tiers) > 0, "tierBy", "needs tiers, which give each tier its threshold")
	}
	if len(l.Tiers) == 0 {
		return
	}
	c.must(len(l.Key) > 0, "tiers", "apply only to a limit with a key")
	if len(l.Tiers) > MaxTiers {
		c.fail("tiers", "has more than the limit of %d tiers", MaxTiers)
		return
	}
	folded := map[string]bool{}
	for _, name := range sortedKeys(l.Tiers) {
		if c.must(name != "", "tiers", "has an empty entry") && c.line("tiers", name, MaxNameLength) && name != strings.TrimSpace(name) {
			c.bad("tiers", name, "%s starts or ends with a space")
		}
		if folded[strings.ToLower(name)] {
			c.bad("tiers", name, "%s differs from another tier only in letter case")
		}
		folded[strings.ToLower(name)] = true
		if threshold := l.Tiers[name]; !(threshold >= 0 && threshold <= MaxThreshold) {
			c.bad("tiers", name, "%s needs a threshold from 0 to %.0f, but has %v", MaxThreshold, threshold)
		}
		if threshold := l.Tiers[name]; threshold > 0 && threshold < 1 && l.Calendar() != nil {
			c.bad("tiers", name, "%s needs a threshold of 0, or of 1 or more, as a window that follows the calendar cannot stretch")
		}
	}
}

func (l *linter) tiers(r *Limit) {
	if r.TierBy == "" {
		return
	}
	l.pathVariables("tierBy", r.Resource, []Key{r.TierBy})
	if source, _ := r.TierBy.Split(); source == FromQuery || source == FromCookie || source == FromBody {
		l.warn("tierBy", "is whatever the caller sends, so anyone can pick the highest tier; use the tier table, or a verified claim")
	}
}
