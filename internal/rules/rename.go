package rules

import (
	"cmp"
	"iter"
	"maps"
	"slices"
)

// ReferenceFields are the fields in which a rule names a route or a group.
var ReferenceFields = func() (paths []string) {
	for _, spec := range kindTable {
		for _, f := range spec.references {
			if !slices.Contains(paths, f.Path) {
				paths = append(paths, f.Path)
			}
		}
	}
	return paths
}()

// references yields the path and the place of each field in which r names a resource.
func references(r Rule) iter.Seq2[string, *string] {
	return func(yield func(string, *string) bool) {
		if r == nil {
			return
		}
		for _, f := range r.Kind().Spec().references {
			if !yield(f.Path, f.in(r).Addr().Interface().(*string)) {
				return
			}
		}
	}
}

// Reference is the name of a rule of that kind as Following takes it. Only those of routes and groups
// are as they are written: a limit may share its name with a resource that is no rule, such as Envoy's domain.
func Reference(kind Kind, name string) string {
	if kind.IsResource() {
		return name
	}
	return "\r" + name // which no real name has
}

// ResourceRenames returns those of renames that rename a rule of s, for Following.
func (s *Set) ResourceRenames(renames map[string]string) map[string]string {
	resources := map[string]string{}
	for _, r := range s.All() {
		name := r.Head().Name
		if next, renamed := renames[name]; renamed {
			resources[Reference(r.Kind(), name)] = next
		}
	}
	return resources
}

// Following returns r, or a copy that calls the renamed resources, and the limits that it replaces, by their new names.
func Following(r Rule, resources map[string]string) Rule {
	followed := r
	for path, name := range references(r) {
		if next, renamed := resources[*name]; renamed {
			followed = cloneRule(followed)
			r.Kind().Spec().Field(path).in(followed).SetString(next)
		}
	}
	return withReplaced(followed, func(name string) string { return cmp.Or(resources[Reference(KindLimit, name)], name) })
}

// withReplaced returns r, or a copy that has other names for the limits that it replaces.
func withReplaced(r Rule, current func(string) string) Rule {
	l, isLimit := r.(*Limit)
	if !isLimit || !slices.ContainsFunc(l.Replaces, func(name string) bool { return current(name) != name }) {
		return r
	}
	followed := *l
	followed.Replaces = nil
	for _, name := range l.Replaces {
		followed.Replaces = append(followed.Replaces, current(name))
	}
	return &followed
}

// Following keeps renamed resources protected by the rules that name them.
func (s *Set) Following(resources map[string]string) *Set {
	if len(resources) == 0 {
		return s
	}
	all := s.All()
	for i, r := range all {
		all[i] = Following(r, resources)
	}
	return NewSet(s.Settings, all)
}

// renamed returns s with other names, in the rules that have them and in those that refer to them.
func (s *Set) renamed(names map[string]string) *Set {
	if len(names) == 0 {
		return s
	}
	all := s.Following(s.ResourceRenames(names)).All()
	for i, r := range all {
		if name, ok := names[r.Head().Name]; ok {
			all[i] = withName(r, name)
		}
	}
	return NewSet(s.Settings, all)
}

func withName(r Rule, name string) Rule {
	clone := cloneRule(r)
	*part[string](clone, "name") = name
	return clone
}

// InferRenames finds the rules that differ by name alone, as a file cannot say that it renames one.
func InferRenames(before, after *Set) map[string]string {
	renames := sameButForName(before, after)
	if len(renames) > 0 { // a limit that is renamed along with its route differs in its resource too
		maps.Copy(renames, sameButForName(before.renamed(renames), after))
	}
	return renames
}

func sameButForName(before, after *Set) map[string]string {
	renames := map[string]string{}
	gone := missingFrom(after, before)
	if len(gone) == 0 {
		return renames
	}
	for content, came := range missingFrom(before, after) {
		if went := gone[content]; len(went) == 1 && len(came) == 1 {
			renames[went[0]] = came[0]
		}
	}
	return renames
}

// missingFrom lists the names of other that s lacks, by all else that their rules say.
func missingFrom(s, other *Set) map[string][]string {
	own, others := s.All(), other.All()
	lead, trail := commonEnds(own, others)
	has, missing := indexByName(own[lead:len(own)-trail]), map[string][]string{}
	for _, r := range others[lead : len(others)-trail] {
		if _, ok := has[r.Head().Name]; !ok {
			nameless := withName(r, "")
			content := string(r.Kind()) + string(rawJSON(nameless.inForce(nameless)))
			missing[content] = append(missing[content], r.Head().Name)
		}
	}
	return missing
}

// Edited is a set that was made from another.
type Edited struct {
	Set     *Set
	Renames map[string]string // the other's names to this one's
}

func (e Edited) nameOf(old string) string { return cmp.Or(e.Renames[old], old) }
