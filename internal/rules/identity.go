package rules

import (
	"fmt"
	"slices"
)

// Identities tells which rule is the same one under a new name. A rule's identity is the
// name that it was added under, so the map lists only the few whose name is another.
type Identities map[string]string

// Of returns the identity of the rule with that name. No two rules of a set share one.
func (ids Identities) Of(name string) string {
	if id, listed := ids[name]; listed {
		return id
	}
	return name
}

// Next returns the identities of after, which release version made from before. renames maps old names to new ones.
func (ids Identities) Next(before, after *Set, renames map[string]string, version int64) Identities {
	return ids.NextRecalling(nil, before, after, renames, version)
}

// Arriving lists the limits that may be earlier ones coming back: those that after adds, and those that count something else in it.
func Arriving(before, after *Set, renames map[string]string) (arriving []*Limit) {
	olds, news := before.All(), after.All()
	for i, was := range pair(olds, news, renames) {
		l, isLimit := news[i].(*Limit)
		if !isLimit {
			continue
		}
		if was < 0 || (olds[was].Head().Name == l.Name && !l.CountsAs(olds[was].(*Limit))) {
			arriving = append(arriving, l)
		}
	}
	return arriving
}

// CountsAs reports whether both limits have the same resource and key.
func (l *Limit) CountsAs(other *Limit) bool {
	return l.Resource == other.Resource && slices.Equal(l.Key, other.Key)
}

// NextRecalling is Next for one who knows what identities the Arriving limits once had. They take those up, if they are free.
// former has "" for a name that only other limits have had, whose counts must not pass to this one.
func (ids Identities) NextRecalling(former map[string]string, before, after *Set, renames map[string]string, version int64) Identities {
	if len(ids) == 0 && len(renames) == 0 && len(former) == 0 {
		return nil
	}
	olds, news := before.All(), after.All()
	next, taken := Identities{}, map[string]bool{}
	give := func(name, id string) {
		taken[id] = true
		next[name] = id
		if id == name {
			delete(next, name)
		}
	}
	var added, kept []string
	for i, was := range pair(olds, news, renames) {
		if was < 0 {
			added = append(added, news[i].Head().Name)
		} else {
			kept = append(kept, news[i].Head().Name)
			give(news[i].Head().Name, ids.Of(olds[was].Head().Name))
		}
	}
	var fresh []string
	for i, name := range slices.Concat(added, kept) {
		if id := former[name]; id != "" && !taken[id] {
			give(name, id)
		} else if i < len(added) {
			fresh = append(fresh, name)
		}
	}
	for _, name := range fresh {
		id := name
		if _, wasUsed := former[name]; wasUsed {
			id = fmt.Sprintf("%s@%d", name, version)
		}
		for taken[id] { // a renamed rule has carried it off
			id = fmt.Sprintf("%s@%d", id, version)
		}
		give(name, id)
	}
	return next
}
