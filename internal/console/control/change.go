package control

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/sentinel"
)

// A Change is what someone wants done to the release that they were looking at.
type Change struct {
	action  record.Action
	subject string // for the audit
	apply   func(base *store.Snapshot, release releaseReader) (draft, error)
	// total means that it speaks of every rule, even of one that its author has not seen, so it is made on the live release.
	total bool
	file  *rules.Set // the whole rule set that it was given as, if it was

	notes       rules.Problems // for its review
	unlinted    bool           // its review is not shown
	rollsBackTo int64          // the version, if it restores all of one

	binds *sentinel.Target                               // what the app is being bound to, if it is
	then  func(ctx context.Context, reason string) error // a second step, once the rules are live
}

type releaseReader func(version int64) (*store.Snapshot, error)

type draft struct {
	set     *rules.Set
	renames map[string]string // old name to new
	made    []rules.Amendment // what was asked for, if that is known: it may include values that were there already
}

// edit is a Change that needs only the base's rules.
func edit(action record.Action, apply func(base *rules.Set) (draft, error)) Change {
	return Change{action: action, apply: func(base *store.Snapshot, _ releaseReader) (draft, error) { return apply(base.Set) }}
}

func amended(base *rules.Set, made ...rules.Amendment) (draft, error) {
	set, _, err := base.Amend(made)
	return draft{set: set, made: made}, err
}

// NoSuchRule is the error for a name that no rule has.
func NoSuchRule(name string) error { return fault.New(fault.NotFound, "there is no rule %q", name) }

// ReplaceAll makes set the app's whole rule set.
func ReplaceAll(set *rules.Set) Change {
	change := edit(record.Publish, func(base *rules.Set) (draft, error) {
		return draft{set: set.Sharing(base), renames: rules.InferRenames(base, set)}, nil
	})
	change.file = set
	return change
}

// PutRule puts rule in place of the one named oldName, or adds it if that is "".
func PutRule(oldName string, rule rules.Rule) Change {
	return edit(record.Publish, func(base *rules.Set) (draft, error) { return put(base, oldName, rule) })
}

func put(base *rules.Set, oldName string, rule rules.Rule) (draft, error) {
	name := rule.Head().Name
	if name != oldName && base.Find(name) != nil {
		return draft{}, fault.Field("name", "there already is a rule %q", name)
	}
	next := draft{set: base.With(oldName, rule)}
	if name != oldName && base.Find(oldName) != nil {
		next.renames = map[string]string{oldName: name}
	}
	return next.followRenames(), nil
}

// followRenames keeps each route or group that d renames protected, and each limit replaced, unless another rule has taken its old name.
func (d draft) followRenames() draft {
	if len(d.renames) == 0 {
		return d
	}
	resources := map[string]string{}
	for from, to := range d.renames {
		if rule := d.set.Find(to); rule != nil && d.set.Find(from) == nil {
			resources[rules.Reference(rule.Kind(), from)] = to
		}
	}
	d.set = d.set.Following(resources)
	return d
}

// PutSettings replaces the app's settings.
func PutSettings(settings rules.Settings) Change {
	return edit(record.Publish, func(base *rules.Set) (draft, error) {
		return draft{set: rules.NewSet(settings, base.All())}, nil
	})
}

// DeleteRule removes a rule.
func DeleteRule(name string) Change {
	return edit(record.Publish, func(base *rules.Set) (draft, error) {
		if base.Find(name) == nil {
			return draft{}, NoSuchRule(name)
		}
		return draft{set: base.Without(name)}, nil
	})
}

// ShadowLimits puts every limit that is not off in shadow.
func ShadowLimits() Change {
	change := edit(record.Publish, func(base *rules.Set) (draft, error) {
		return amended(base, rules.ShadowLimits(base)...)
	})
	change.total = true
	return change
}

// MoveRoute puts a route at a position, counted from 1.
func MoveRoute(name string, position int) Change {
	return edit(record.Publish, func(base *rules.Set) (draft, error) {
		i := slices.IndexFunc(base.Routes, func(r *rules.Route) bool { return r.Name == name })
		if i < 0 {
			return draft{}, NoSuchRule(name)
		}
		next := *base
		next.Routes = slices.Delete(slices.Clone(base.Routes), i, i+1)
		next.Routes = slices.Insert(next.Routes, min(max(position-1, 0), len(next.Routes)), base.Routes[i])
		return draft{set: &next}, nil
	})
}

// RollBack restores the rules of a release or, if name is not "", that one rule as
// it was then: removed if it did not exist yet, and under the name that it had.
func RollBack(to int64, name string) Change {
	apply := func(base *store.Snapshot, release releaseReader) (draft, error) {
		if to < 1 {
			return draft{}, fault.Field("to", "name the release to roll back to: a version from 1 up")
		}
		target, err := release(to)
		if err != nil {
			return draft{}, err
		}
		if name == "" {
			return draft{set: target.Set, renames: base.RenamesTo(target)}, nil
		}
		return restore(base, target, name)
	}
	change := Change{action: record.Rollback, subject: fmt.Sprintf("v%d", to), apply: apply}
	if name == "" {
		change.total, change.rollsBackTo = true, to
	}
	return change
}

// restore gives base one rule of target. name is the rule's in base or, if none there has it, in target.
func restore(base, target *store.Snapshot, name string) (draft, error) {
	lineage := cmp.Or(base.Lineage[name], target.Lineage[name])
	now, then := base.NameOf(lineage), target.NameOf(lineage)
	renames := target.RenamesTo(base)
	switch old := target.Set.Find(then); {
	case lineage == 0:
		return draft{}, NoSuchRule(name)
	case old == nil:
		return draft{set: base.Set.Without(now)}, nil
	case now == "" && old.Kind() == rules.KindRoute:
		return draft{set: reinsertRoute(base.Set, target.Set, then, renames)}, nil
	default:
		return put(base.Set, now, rules.Following(old, target.Set.ResourceRenames(renames)))
	}
}

// reinsertRoute puts a deleted route back ahead of the routes that followed it, where it can match.
func reinsertRoute(base, target *rules.Set, name string, renames map[string]string) *rules.Set {
	i := slices.IndexFunc(target.Routes, func(r *rules.Route) bool { return r.Name == name })
	followed := map[string]bool{}
	for _, route := range target.Routes[i+1:] {
		followed[cmp.Or(renames[route.Name], route.Name)] = true
	}
	at := slices.IndexFunc(base.Routes, func(r *rules.Route) bool { return followed[r.Name] })
	if at < 0 {
		at = len(base.Routes)
	}
	next := *base
	next.Routes = slices.Insert(slices.Clone(base.Routes), at, target.Routes[i])
	return &next
}

// TryingInShadow is the change with those of its rules in shadow. Where that would take
// an enforced rule out of force, the rule stays as it is, and the edit goes to a copy.
func (c Change) TryingInShadow(names []string) Change {
	apply := c.apply
	c.apply = func(base *store.Snapshot, release releaseReader) (draft, error) {
		d, err := apply(base, release)
		for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
			if err != nil || rules.ModeOf(d.set.Find(name)) != rules.Enforce {
				continue
			}
			oldName, edited := name, d.set.Find(name)
			for old, renamed := range d.renames {
				if renamed == name {
					oldName = old
				}
			}
			old := base.Set.Find(oldName)
			if rules.ModeOf(old) != rules.Enforce {
				d.set = d.set.With(name, rules.InShadow(edited, name))
				continue
			}
			trial := name + "-trial"
			if d.set.Find(trial) != nil && rules.ModeOf(d.set.Find(trial)) != rules.Shadow {
				return d, fault.New(fault.Invalid, "there already is a rule %q", trial)
			}
			delete(d.renames, oldName)
			d.set = d.set.With(name, old).With(trial, rules.InShadow(edited, trial))
		}
		return d, err
	}
	return c
}
