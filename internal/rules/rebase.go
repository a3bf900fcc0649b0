package rules

import (
	"maps"
	"slices"
	"strings"
)

// standIn starts the name that a renamed rule has on all sides during a merge. No real name has a line break.
const standIn = "\n"

// Rebase is Merge for edits that may rename rules. The result is an edit of theirs, in which
// each rule and each reference to it has its latest name. conflicts names rules as base does.
func Rebase(base *Set, mine, theirs Edited) (merged Edited, conflicts []string) {
	renamed := slices.Concat(slices.Collect(maps.Keys(mine.Renames)), slices.Collect(maps.Keys(theirs.Renames)))
	slices.Sort(renamed)
	renamed = slices.Compact(renamed)
	b, m, t := Edited{Set: base}.withStandIns(renamed), mine.withStandIns(renamed), theirs.withStandIns(renamed)
	set, conflicts := Merge(b, m, t)
	for i, name := range conflicts {
		conflicts[i] = strings.TrimPrefix(name, standIn)
	}
	latest, renames := map[string]string{}, map[string]string{}
	if len(renamed) == 0 {
		return Edited{set, renames}, conflicts
	}

	was, my, their := sidesOf(b, m, t)
	for _, old := range renamed {
		id, myName, theirName := standIn+old, mine.nameOf(old), theirs.nameOf(old)
		latest[id] = theirName
		if myName != old {
			latest[id] = myName
		}
		latest[Reference(KindLimit, id)] = latest[id]
		if latest[id] != theirName && their.rule(id) != nil {
			renames[theirName] = myName
		}
		iChanged := myName != old || !Equal(my.rule(id), was.rule(id))
		theyChanged := theirName != old || !Equal(their.rule(id), was.rule(id))
		agreed := myName == theirName && Equal(my.rule(id), their.rule(id))
		if iChanged && theyChanged && !agreed && !slices.Contains(conflicts, old) {
			conflicts = append(conflicts, old)
		}
	}
	// The references go first, as some may be to a resource that the merge has removed.
	return Edited{set.Following(latest).renamed(latest), renames}, conflicts
}

// withStandIns gives each of the base's rules that is named, and that e still has, its stand-in name.
func (e Edited) withStandIns(olds []string) *Set {
	taken, names := map[string]bool{}, map[string]string{}
	for _, name := range e.Renames {
		taken[name] = true
	}
	for _, old := range olds {
		if name, renamed := e.Renames[old]; renamed {
			names[name] = standIn + old
		} else if !taken[old] {
			names[old] = standIn + old
		}
	}
	return e.Set.renamed(names)
}

// blend settles a rule that both sides changed: theirs, with what mine did to was. It is
// mine alone where one side has no such rule, or where the two do not fit together.
func blend(was, mine, theirs Rule) Rule {
	if list, ok := mine.(*Access); ok && theirs == nil && was != nil && len(list.Deny) > 0 {
		emptied := *list // a deny list goes with its last entry, and those that were freed must not come back
		emptied.Deny = nil
		theirs = &emptied
	}
	if mine == nil || theirs == nil || mine.Kind() != theirs.Kind() {
		return mine
	}
	if list, ok := mine.(*Access); ok && was == nil { // both began the same list, as by blocking a key each
		was = &Access{Meta: Meta{Name: list.Name}}
	}
	if was == nil || was.Kind() != mine.Kind() {
		return mine
	}
	var fields []string
	for _, c := range changedFields(was, mine) {
		fields = append(fields, c.Field)
	}
	blended := withFields(theirs, mine, slices.DeleteFunc(fields, isEntryList)...)
	if list, ok := blended.(*Access); ok {
		blended = list.with(differences(was.(*Access), mine.(*Access)))
	}
	if !validAlone(blended) {
		return mine
	}
	return blended
}

func validAlone(r Rule) bool {
	r = withName(r, strings.TrimPrefix(r.Head().Name, standIn))
	for _, name := range references(r) {
		*name = strings.TrimPrefix(*name, standIn)
	}
	r = withReplaced(r, func(name string) string { return strings.TrimPrefix(name, standIn) })
	return NewSet(Settings{}, []Rule{r}).Validate() == nil
}
