package control

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// Apply says how an edit stands to the rule file that is kept for its app. The zero value is an edit outside it.
type Apply struct {
	// FromFile means that the edit is that file. Based on Live, it stops at what others have changed since the last one.
	FromFile bool
	// Overwrite goes ahead instead, with a warning.
	Overwrite bool
}

// with returns a file's draft as kept, which has the temporary changes too. It leaves out those that someone
// has removed since. The rules that they add call resources as live does, and follow those that the file renames.
func (d draft) with(kept, live *rules.Set) draft {
	maps.DeleteFunc(d.renames, func(_, name string) bool { return kept.Find(name) == nil })
	inFile, inLive := byName(d.set, nil), byName(live, d.renames)
	resources := live.ResourceRenames(d.renames)
	var all []rules.Rule
	for _, rule := range kept.All() {
		written, now := inFile[rule.Head().Name], inLive[rule.Head().Name]
		switch {
		case now == nil:
			rule = written
		case written == nil:
			rule = rules.Following(rule, resources)
		}
		if list, ok := rule.(*rules.Access); ok && rule != written {
			rule = denyingOnly(list, written, now)
		}
		if rule != nil {
			all = append(all, rule)
		}
	}
	d.set = rules.NewSet(kept.Settings, all)
	return d
}

func byName(set *rules.Set, renames map[string]string) map[string]rules.Rule {
	found := map[string]rules.Rule{}
	for _, rule := range set.All() {
		found[cmp.Or(renames[rule.Head().Name], rule.Head().Name)] = rule
	}
	return found
}

// denyingOnly returns list without the entries that none of others denies, or nil if that leaves it empty.
func denyingOnly(list *rules.Access, others ...rules.Rule) rules.Rule {
	denied := map[string]bool{}
	for _, other := range others {
		if other, ok := other.(*rules.Access); ok {
			for _, entry := range other.Deny {
				denied[entry] = true
			}
		}
	}
	next := *list
	next.Deny = slices.DeleteFunc(slices.Clone(list.Deny), func(entry string) bool { return !denied[entry] })
	if len(next.Allow)+len(next.Deny) == 0 {
		return nil
	}
	return &next
}

// checkApply returns a conflict, or with Overwrite warnings, if a file undoes changes that were made outside files.
func (s *Service) checkApply(ctx context.Context, e Edit, p *proposal, temporary []*store.Plan) (rules.Problems, error) {
	if !e.FromFile || e.Base != Live || len(p.outcome.Changes) == 0 {
		return nil, nil
	}
	last, err := s.store.AppliedFile(ctx, p.app.ID)
	if err != nil {
		return nil, err
	}
	settled, err := s.Snapshot(ctx, p.app, last.Version)
	if err != nil {
		return nil, err
	}
	if last.Set == nil {
		last.Set = settled.Set
	}
	undone := lackedBy(p.set, last.Set, p.head.Set, settled.RenamesTo(p.head))
	if len(undone) == 0 {
		return nil, nil
	}
	p.overwrites = true
	by, err := s.changedOutsideFiles(ctx, *p, last.Version, undone)
	if err != nil {
		return nil, err
	}
	by = slices.DeleteFunc(by, func(entry record.AuditEntry) bool {
		startedTemporary := func(plan *store.Plan) bool { return stepIn(plan, e.App).StartVersion == entry.Version }
		return !e.KeepTemporary && slices.ContainsFunc(temporary, startedTemporary)
	})
	if len(by) == 0 {
		return nil, nil
	}
	if !e.Overwrite {
		return nil, &ConflictError{Rules: rulesOf(undone, nil), Live: p.head.Version, Theirs: undone, By: by, OutsideFile: true}
	}
	var notes rules.Problems
	for _, entry := range by {
		notes.Add(rules.Problem{Rule: ruleOf(entry.Changes[0])}.Saying(
			"the file overwrites what %s changed outside it in version %d: %q", entry.Actor, entry.Version, entry.Reason))
	}
	return notes, nil
}

// changedOutsideFiles returns the releases, after a version, in which someone changed the rules that p undoes.
func (s *Service) changedOutsideFiles(ctx context.Context, p proposal, after int64, undone []rules.Change) ([]record.AuditEntry, error) {
	names := rulesOf(undone, nil)
	// A route also comes to be last by the others being moved ahead of it.
	if slices.ContainsFunc(undone, func(c rules.Change) bool { return c.Field == "position" }) {
		for _, route := range p.head.Set.Routes {
			names = append(names, route.Name)
		}
	}
	by, err := s.whoChanged(ctx, p.app, after, p.head.Version, names)
	if err != nil {
		return nil, err
	}
	applies, err := s.store.ReleasesFromFiles(ctx, p.app.ID, after)
	return slices.DeleteFunc(by, func(e record.AuditEntry) bool { return nobodysWork(e) || slices.Contains(applies, e.Version) }), err
}

// lackedBy returns what live has that the last file did not, and that the new file lacks too.
// renames are those made since the last file.
func lackedBy(file, last, live *rules.Set, renames map[string]string) []rules.Change {
	// A rename that the file has not taken up stays a removal and an addition, so that it counts as lacking.
	maps.DeleteFunc(renames, func(old, name string) bool {
		return last.Find(old) == nil || last.Find(name) != nil || file.Find(old) != nil || file.Find(name) == nil
	})
	inFile := rules.InferRenames(last, file)
	maps.Copy(inFile, renames)
	withTheirs, _ := rules.Rebase(last, rules.Edited{Set: live, Renames: renames}, rules.Edited{Set: file, Renames: inFile})
	return diff(file, withTheirs.Set, nil)
}

// nobodysWork tells the releases that only take back an earlier change, or that Sluice made for itself.
func nobodysWork(e record.AuditEntry) bool {
	return e.Action == record.EndPlan || e.Actor == record.System.Name && e.Action != record.Recover
}

// rememberFile keeps an applied file for the next apply to compare with. outcome is what came of it.
func (s *Service) rememberFile(ctx context.Context, b *batch, e Edit, p proposal, outcome record.Outcome) error {
	creates := p.head.Version == 0 && e.Change.file != nil && !e.Reviewed()
	if !e.FromFile && !creates {
		return nil
	}
	applied := store.AppliedFile{Version: outcome.Version}
	numbered := func(c rules.Change) bool { return c.Field == "flowId" && c.Old == nil }
	keepsMore := len(slices.DeleteFunc(diff(e.Change.file, p.set, nil), numbered)) > 0
	// What it overwrites is there again if it is rejected, rolled back or over, and must then stop the next apply.
	mayNotLast := outcome.Plan != nil
	switch {
	case keepsMore || p.overwrites && mayNotLast:
		last, err := s.store.AppliedFile(ctx, p.app.ID)
		if err != nil {
			return err
		}
		applied = store.AppliedFile{Version: last.Version, Set: e.Change.file}
	case outcome.Waits() || outcome.Plan != nil && outcome.Plan.OnTrial():
		applied.Set = e.Change.file
	}
	b.Files = map[string]store.AppliedFile{e.App: applied}
	return nil
}
