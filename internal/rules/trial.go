package rules

import (
	"maps"
	"slices"
)

// A Trial is an edit that some instances enforce while the others keep the stable rules.
type Trial struct {
	// Wanted is what all would enforce once it is sent to them, and Tried what the canary does meanwhile.
	Wanted, Tried Edited
	// Held are the limits, with a count or bans that all instances share, that stay as the stable rules have them.
	Held []string
	// Shared are those that are tried on the count of all instances, and Alone those that only the canary counts.
	Shared, Alone []string
}

// TryOver carries a canary, which was made of base, over to the stable rules as they have become.
// Where both have changed a field, the stable value holds. If the two no longer fit, nothing of the canary is left.
func TryOver(base *Set, canary, stable Edited) Trial {
	merged, _ := Rebase(base, stable, canary)
	renames := maps.Clone(canary.Renames)
	maps.DeleteFunc(renames, func(old, name string) bool {
		return stable.nameOf(old) != old || stable.Set.Find(old) == nil || merged.Set.Find(name) == nil
	})
	merged.Set = withNewBlocks(merged.Set, base, canary, stable)
	merged.Set = inStableOrder(merged.Set, stable.Set)
	if merged.Set.Validate() != nil {
		return Try(stable.Set, Edited{Set: stable.Set})
	}
	return Try(stable.Set, Edited{merged.Set, renames})
}

// withNewBlocks keeps the entries that a canary has added to a deny list which has since gone with its last stable entry.
func withNewBlocks(merged, base *Set, canary, stable Edited) *Set {
	inCanary, inMerged, asMerged := listsByName(canary.Set), listsByName(merged), merged
	for _, was := range base.Access {
		list, name := inCanary[was.Name], stable.nameOf(was.Name)
		if list == nil || len(was.Deny) == 0 || inMerged[name] != nil || asMerged.Find(name) != nil {
			continue
		}
		left := *list
		denied := was.presence()
		left.Deny = slices.DeleteFunc(slices.Clone(list.Deny), func(entry string) bool { return denied[DenyPath(entry)] })
		if len(left.Deny) > 0 {
			merged = merged.With("", Following(&left, base.ResourceRenames(stable.Renames)))
		}
	}
	return merged
}

// inStableOrder spares a canary a difference that is only in the order of a list's entries.
func inStableOrder(merged, stable *Set) *Set {
	inMerged := listsByName(merged)
	for _, theirs := range stable.Access {
		ours := inMerged[theirs.Name]
		if ours == nil || Equal(ours, theirs) || !maps.Equal(ours.presence(), theirs.presence()) {
			continue
		}
		list := *ours
		list.Allow, list.Deny = theirs.Allow, theirs.Deny
		merged = merged.With(list.Name, &list)
	}
	return merged
}

func listsByName(s *Set) map[string]*Access {
	lists := make(map[string]*Access, len(s.Access))
	for _, list := range s.Access {
		lists[list.Name] = list
	}
	return lists
}

// Try says what a canary can enforce of an edit. A cluster limit has one count for all instances: a side that
// allowed more would starve the other, and one that counted in another way would spoil the count for both.
func Try(stable *Set, wanted Edited) Trial {
	t := Trial{Wanted: wanted}
	renames, resources := maps.Clone(wanted.Renames), stable.ResourceRenames(wanted.Renames)
	all := wanted.Set.All()
	olds := stable.Following(resources).All()
	was := pair(olds, all, wanted.Renames)
	for i, r := range all {
		var old Rule
		if was[i] >= 0 {
			old = olds[was[i]]
		}
		before, after := countedTogether(old), countedTogether(r)
		isOwn := before == nil && !bansOtherwise(old, r)
		switch name := r.Head().Name; {
		case isOwn && after == nil || Equal(old, r):
		case isOwn && !after.IsQuota():
			t.Alone = append(t.Alone, name)
		case before != nil && after != nil && sharesCount(*before, *after):
			t.Shared = append(t.Shared, name)
		default:
			t.Held, all[i] = append(t.Held, name), old
			maps.DeleteFunc(renames, func(_, renamed string) bool { return renamed == name })
		}
	}
	for _, old := range unpaired(olds, was) {
		if countedTogether(old) != nil {
			t.Held, all = append(t.Held, old.Head().Name), append(all, old)
		}
	}
	t.Tried = Edited{NewSet(wanted.Set.Settings, all), renames}
	if len(t.Held) > 0 && t.Tried.Set.Validate() != nil { // another rule was to take a held one's name
		t.Tried = Edited{Set: stable}
	}
	return t
}

// countedTogether returns r if it is a cluster limit that counts.
func countedTogether(r Rule) *Limit {
	l, isLimit := r.(*Limit)
	if !isLimit || l.Scope != Cluster || l.Mode == Off {
		return nil
	}
	return l
}

// bansOtherwise reports whether the canary could begin bans that the stable rule would not, and would enforce.
func bansOtherwise(stable, tried Rule) bool {
	if !enforcesBans(stable) || !enforcesBans(tried) {
		return false
	}
	before, after := stable.(*Limit), *tried.(*Limit)
	after.Name, after.Desc, after.Refusal = before.Name, before.Desc, before.Refusal
	return !Equal(before, &after)
}

func enforcesBans(r Rule) bool {
	l, isLimit := r.(*Limit)
	return isLimit && l.BanFor != 0 && ModeOf(l) == Enforce
}

// sharesCount reports whether a canary can enforce after on the count that others keep by before.
// It lists what may differ, so that a field which is added later is held back until someone has thought about it.
func sharesCount(before, after Limit) bool {
	after.Desc, after.Refusal, after.FlowID = before.Desc, before.Refusal, before.FlowID
	after.Outage, after.OutageThreshold = before.Outage, before.OutageThreshold
	if before.BanFor != 0 { // a ban that the canary began would hold on every instance
		return Equal(&before, &after)
	}
	after.Mode = before.Mode
	// A window only compares its count with the threshold. A bucket's count is kept in terms of it.
	algorithm := before.WithDefaults().Algorithm
	if (algorithm == SlidingWindow || algorithm == FixedWindow) && allowsNoMore(before, after) {
		after.Threshold, after.Exceptions = before.Threshold, before.Exceptions
	}
	return Equal(&before, &after)
}

func allowsNoMore(before, after Limit) bool {
	for key := range before.Exceptions {
		if _, stays := after.Exceptions[key]; !stays {
			return false
		}
	}
	for key, threshold := range after.Exceptions {
		had, excepted := before.Exceptions[key]
		if !excepted {
			had = slices.Min(slices.AppendSeq([]float64{before.Threshold}, maps.Values(before.Tiers))) // the key may have any tier
		}
		if threshold > had {
			return false
		}
	}
	return after.Threshold <= before.Threshold
}

// Then returns e, an edit of base, with a later edit of its own set made too.
func (e Edited) Then(base *Set, later Edited) Edited {
	renames := map[string]string{}
	taken := map[string]bool{}
	for old, name := range e.Renames {
		renames[old], taken[name] = later.nameOf(name), true
	}
	for old, name := range later.Renames {
		if _, movedOn := e.Renames[old]; !movedOn && !taken[old] && base.Find(old) != nil {
			renames[old] = name
		}
	}
	maps.DeleteFunc(renames, func(old, name string) bool { return old == name || later.Set.Find(name) == nil })
	return Edited{later.Set, renames}
}
