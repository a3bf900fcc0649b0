package control

import (
	"context"
	"slices"

	"github.com/sluice-gateway/sluice/internal/record"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/store"
)

// Apply says how an edit stands to the rule file that is kept for its app. The zero value is an edit outside it.
type Apply struct {
	// FromFile means that the edit is that file. Based on Live, it stops at what others have changed since the last one.
	FromFile bool
	// Overwrite goes ahead instead, with a warning.
	Overwrite bool
}

// checkApply returns a conflict, or with Overwrite warnings, if a file undoes changes that were made outside files.
func (s *Service) checkApply(ctx context.Context, e Edit, p proposal, temporary []*store.Plan) (rules.Problems, error) {
	if !e.FromFile || e.Base != Live || len(p.outcome.Changes) == 0 {
		return nil, nil
	}
	last, err := s.store.AppliedFile(ctx, p.app.ID)
	if err != nil {
		return nil, err
	}
	settled, err := s.snapshot(ctx, p.app, last.Version)
	if err != nil {
		return nil, err
	}
	if last.Set == nil {
		last.Set = settled.Set
	}
	// What is live and was not in the last file is others' work. The new file undoes the part that it lacks.
	withTheirs, _ := rules.Merge(last.Set, p.head.Set, p.set)
	undone := diff(p.set, withTheirs, nil)
	if len(undone) == 0 {
		return nil, nil
	}
	by, err := s.whoChanged(ctx, p.app, last.Version, p.head.Version, rulesOf(undone, nil))
	if err != nil {
		return nil, err
	}
	by = slices.DeleteFunc(by, func(entry record.AuditEntry) bool {
		startedTemporary := func(plan *store.Plan) bool { return stepIn(plan, e.App).StartVersion == entry.Version }
		return nobodysWork(entry) || !e.KeepTemporary && slices.ContainsFunc(temporary, startedTemporary)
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
	if outcome.Waits() || len(slices.DeleteFunc(diff(e.Change.file, p.set, nil), numbered)) > 0 {
		last, err := s.store.AppliedFile(ctx, p.app.ID)
		if err != nil {
			return err
		}
		applied = store.AppliedFile{Version: last.Version, Set: e.Change.file}
	}
	b.Files = map[string]store.AppliedFile{e.App: applied}
	return nil
}
