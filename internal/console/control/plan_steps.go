package control

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// StepChange is what a plan's step does to its app. It finds rules that were renamed since it was written.
func StepChange(step record.Step) Change {
	return Change{apply: func(base *store.Snapshot, release releaseReader) (next draft, err error) {
		if step.Shadow {
			next.made = rules.ShadowLimits(base.Set)
		}
		changes, err := inNamesOf(base, step, release)
		if err != nil {
			return next, err
		}
		next.made = append(next.made, changes...)
		next.set, next.renames, err = base.Set.Amend(next.made)
		return next.followRenames(), err
	}}
}

// inNamesOf returns a step's changes with each rule and resource called as live calls it.
func inNamesOf(live *store.Snapshot, step record.Step, release releaseReader) ([]rules.Amendment, error) {
	added := map[string]bool{}
	for _, a := range step.Changes {
		added[a.Rule] = added[a.Rule] || a.Add != ""
	}
	vocabularies := map[int64]vocabulary{}
	for _, version := range append([]int64{step.BaseVersion}, step.Written...) {
		if _, read := vocabularies[version]; read {
			continue
		}
		then, err := release(min(version, live.Version))
		if err != nil {
			return nil, err
		}
		renames := then.RenamesTo(live)
		vocabularies[version] = vocabulary{then, renames, then.Set.ResourceRenames(renames)}
	}
	changes := slices.Clone(step.Changes)
	for i, a := range changes {
		// A plan file that is edited keeps the names that it began with.
		in := func(name string) vocabulary {
			if written := vocabularies[step.WrittenAt(i)]; written.Lineage[name] != 0 || added[name] {
				return written
			}
			return vocabularies[step.BaseVersion]
		}
		if a.Add == "" {
			a.Rule = cmp.Or(in(a.Rule).renames[a.Rule], a.Rule)
		}
		a.Before = cmp.Or(in(a.Before).renames[a.Before], a.Before)
		a.Set = withResources(a.Set, func(name string) string { return cmp.Or(in(name).resources[name], name) })
		changes[i] = a
	}
	return changes, nil
}

// A vocabulary is a release, and what its renamed rules are called now.
type vocabulary struct {
	*store.Snapshot
	renames, resources map[string]string
}

func withResources(values map[string]json.RawMessage, current func(string) string) map[string]json.RawMessage {
	values = maps.Clone(values)
	for field, value := range values {
		var name string
		if slices.Contains(rules.ReferenceFields, strings.ToLower(field)) && json.Unmarshal(value, &name) == nil && current(name) != name {
			values[field], _ = json.Marshal(current(name)) // a string always encodes
		}
		var replaced []string
		if strings.EqualFold(field, "replaces") && json.Unmarshal(value, &replaced) == nil {
			for i, name := range replaced {
				if was := rules.Reference(rules.KindLimit, name); current(was) != was {
					replaced[i] = current(was)
				}
			}
			values[field], _ = json.Marshal(replaced)
		}
	}
	return values
}

// setAnewLater warns of the changes that a scheduled plan will overwrite or cannot start after, as nobody reviews its start.
func (s *Service) setAnewLater(ctx context.Context, p proposal) (notes rules.Problems, err error) {
	scheduled, err := s.store.PlansIn(ctx, p.app.Name, record.Scheduled)
	if err != nil {
		return nil, err
	}
	release := func(version int64) (*store.Snapshot, error) { return s.Snapshot(ctx, p.app, version) }
	for _, plan := range scheduled {
		step := stepIn(plan, p.app.Name)
		changes, err := inNamesOf(p.head, step, release)
		if err != nil {
			return nil, err
		}
		fitted := fits(p.head.Set, changes)
		planned := map[string][]rules.Amendment{}
		for i, a := range changes {
			if a.Add == "" {
				a.Rule = cmp.Or(p.renames[a.Rule], a.Rule)
			}
			a.Before = cmp.Or(p.renames[a.Before], a.Before)
			changes[i], planned[a.Rule] = a, append(planned[a.Rule], a)
		}
		if fitted && (!fits(p.set, changes) || step.PromotedFrom != "" && p.isFreedBy(changes)) {
			notes.Add(rules.Problem{}.Saying("after this, plan %s, by %s, could no longer start", plan.Label(), plan.Author()))
			continue
		}
		for _, c := range p.outcome.Changes {
			if slices.ContainsFunc(planned[c.Rule], func(a rules.Amendment) bool { return sets(a, c.Field) }) {
				notes.Add(rules.Problem{Rule: c.Rule, Field: c.Field}.Saying("plan %s, by %s, will set this anew when it starts", plan.Label(), plan.Author()))
			}
		}
	}
	return notes, nil
}

func fits(set *rules.Set, changes []rules.Amendment) bool {
	next, _, err := set.Amend(changes)
	return err == nil && next.Validate() == nil
}

// isFreedBy reports whether changes that fit after p would let in a key that p blocks.
func (p proposal) isFreedBy(changes []rules.Amendment) bool {
	set, renames, _ := p.set.Amend(changes)
	return len(p.freedBy(draft{set: set, renames: renames}.followRenames().edited())) > 0
}

// sets reports whether an amendment has a say in a field, as it does in exceptions.vip if it sets exceptions.
func sets(a rules.Amendment, field string) bool {
	for path := range a.Set {
		if strings.HasPrefix(strings.ToLower(field)+".", strings.ToLower(path)+".") {
			return true
		}
	}
	return a.Remove || a.Add != ""
}

// writtenAt dates the changes of a step that is edited at a version. Those that it had keep their dates.
func writtenAt(version int64, changes []rules.Amendment, before record.Step) []int64 {
	text := func(a rules.Amendment) string {
		encoded, _ := json.Marshal(a) // it came from JSON or a form
		return string(encoded)
	}
	had := map[string]int64{}
	for i, a := range before.Changes {
		had[text(a)] = before.WrittenAt(i)
	}
	var written []int64
	for _, a := range changes {
		written = append(written, cmp.Or(had[text(a)], version))
	}
	return written
}
