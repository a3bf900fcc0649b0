package rules

import "fmt"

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

// NextRecalling is Next for one who knows what identities the added names once had. They take those up, if they are free.
func (ids Identities) NextRecalling(former map[string]string, before, after *Set, renames map[string]string, version int64) Identities {
	if len(ids) == 0 && len(renames) == 0 && len(former) == 0 {
		return nil
	}
	olds, news := before.All(), after.All()
	next, taken := Identities{}, map[string]bool{}
	give := func(name, id string) {
		taken[id] = true
		if id != name {
			next[name] = id
		}
	}
	var added []string
	for i, was := range pair(olds, news, renames) {
		if was < 0 {
			added = append(added, news[i].Head().Name)
		} else {
			give(news[i].Head().Name, ids.Of(olds[was].Head().Name))
		}
	}
	var fresh []string
	for _, name := range added {
		if id, isBack := former[name]; isBack && !taken[id] {
			give(name, id)
		} else {
			fresh = append(fresh, name)
		}
	}
	for _, name := range fresh {
		id := name
		for taken[id] { // a renamed rule has carried it off
			id = fmt.Sprintf("%s@%d", id, version)
		}
		give(name, id)
	}
	return next
}
