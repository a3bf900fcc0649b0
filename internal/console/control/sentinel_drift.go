package control

import (
	"context"
	"errors"
	"slices"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/convert"
	"github.com/sluice-gateway/sluice/internal/rules/sentinel"
)

// standInDesc lets an outside edit be shown before anyone has described its new rules.
const standInDesc = "Added in Nacos"

// Drifts lists the outside edits that wait for a decision, in the apps that the actor may view. It is one small query.
func (s *Service) Drifts(ctx context.Context, actor record.Actor) ([]record.Drift, error) {
	drifts, err := s.store.Drifts(ctx, 0)
	return slices.DeleteFunc(drifts, func(d record.Drift) bool { return !actor.Can(record.Viewer, d.App) }), err
}

// SentinelNotes says where Sentinel is coarser than a bound app's live rules, and which it does not get.
func (s *Service) SentinelNotes(ctx context.Context, actor record.Actor, name string) (notes, leftOut rules.Problems, err error) {
	b, err := s.boundApp(ctx, actor, record.Viewer, name)
	if err != nil {
		return nil, nil, err
	}
	x, err := s.Lists.Live(ctx, b)
	if err != nil {
		return nil, nil, err
	}
	refused, _ := errors.AsType[rules.Problems](x.Refused)
	return append(rules.Problems{}, x.Notes...), append(append(rules.Problems{}, refused...), x.LeftOut...), nil
}

// Sentinel says how a bound app stands, with the diff of each outside edit.
func (s *Service) Sentinel(ctx context.Context, actor record.Actor, name string) (record.SentinelStatus, error) {
	b, err := s.boundApp(ctx, actor, record.Viewer, name)
	if err != nil {
		return record.SentinelStatus{}, err
	}
	status := record.SentinelStatus{Binding: b.Binding, Drift: []record.DriftDiff{}}
	if status.Notes, status.LeftOut, err = s.SentinelNotes(ctx, actor, name); err != nil {
		return status, err
	}
	drifts, err := s.store.Drifts(ctx, b.App.ID)
	for _, drift := range drifts {
		content, err := s.store.DriftContent(ctx, b.App.ID, drift.ID)
		if errors.Is(err, store.ErrNotFound) {
			continue
		}
		if err != nil {
			return status, err
		}
		shown, err := s.DiffDrift(ctx, b, drift, content)
		if err != nil {
			return status, err
		}
		status.Drift = append(status.Drift, shown)
	}
	return status, err
}

// DiffDrift compares what Sentinel makes of an edit with the release that was edited.
func (s *Service) DiffDrift(ctx context.Context, b store.Bound, drift record.Drift, content []byte) (record.DriftDiff, error) {
	shown := record.DriftDiff{Drift: drift, Content: string(content), Changes: []rules.Change{}}
	base, err := s.Snapshot(ctx, b.App, drift.Base)
	if err != nil {
		return shown, err
	}
	result, err := readDrift(b, drift, content, base.Set, convert.Options{Literal: true, Desc: standInDesc})
	if shown.Findings = result.Findings; err != nil {
		shown.Problems, _ = errors.AsType[rules.Problems](err)
	} else {
		shown.Changes = diff(base.Set, withList(base.Set, b.Target(), drift.Type, result.Set), nil)
	}
	return shown, nil
}

// readDrift keeps the desc of each rule that base has, which a dashboard strips when it saves.
func readDrift(b store.Bound, drift record.Drift, content []byte, base *rules.Set, opts convert.Options) (convert.Result, error) {
	descs := map[string]string{}
	for _, r := range base.All() {
		descs[r.Head().Name] = r.Head().Desc
	}
	for name, desc := range opts.Descs {
		descs[name] = desc
	}
	opts.Existing, opts.Descs = base, descs
	files := []sentinel.File{{DataID: drift.DataID, Type: drift.Type, Data: content}}
	return b.Target().ImportFiles(files, opts, b.Lists[drift.Type].PublishedFor()...)
}

// withList returns base with list in place of its rules of that type.
func withList(base *rules.Set, target sentinel.Target, typ sentinel.Type, list *rules.Set) *rules.Set {
	stays := map[string]bool{}
	for _, r := range list.All() {
		stays[r.Head().Name] = true
	}
	kept := slices.DeleteFunc(base.All(), func(r rules.Rule) bool { return target.ListOf(r) == typ && !stays[r.Head().Name] })
	return rules.NewSet(base.Settings, kept).Overlay(list)
}

func (s *Service) drift(ctx context.Context, actor record.Actor, name, id string) (store.Bound, record.Drift, error) {
	b, err := s.boundApp(ctx, actor, record.Editor, name)
	if err != nil {
		return b, record.Drift{}, err
	}
	drifts, err := s.store.Drifts(ctx, b.App.ID)
	for _, drift := range drifts {
		if drift.ID == id {
			return b, drift, nil
		}
	}
	return b, record.Drift{}, orGone(err, id)
}

func orGone(err error, id string) error {
	if err == nil || errors.Is(err, store.ErrNotFound) {
		return DriftGone(id)
	}
	return err
}

// DriftGone is the error about an outside edit that no longer waits.
func DriftGone(id string) error {
	return fault.New(fault.Conflict, "the edit %q no longer waits: it was settled, or Nacos was edited again", id)
}

// AdoptDrift returns the Edit that takes an outside edit into the app's rules. It is based on
// the release that was edited, so later ones are merged. The result has the findings, with or without an error.
func (s *Service) AdoptDrift(ctx context.Context, actor record.Actor, name, id string, opts convert.Options) (Edit, convert.Result, error) {
	b, drift, err := s.drift(ctx, actor, name, id)
	if err != nil {
		return Edit{}, convert.Result{}, err
	}
	content, err := s.store.DriftContent(ctx, b.App.ID, id)
	if err != nil {
		return Edit{}, convert.Result{}, orGone(err, id)
	}
	base, err := s.Snapshot(ctx, b.App, drift.Base)
	if err != nil {
		return Edit{}, convert.Result{}, err
	}
	result, err := readDrift(b, drift, content, base.Set, opts)
	change := edit(record.Import, func(base *rules.Set) (draft, error) {
		return draft{set: withList(base, b.Target(), drift.Type, result.Set)}, nil
	})
	change.subject = drift.DataID
	change.then = func(ctx context.Context, reason string) error {
		// A delivery may already have found that Nacos holds the new release.
		if err := s.giveUp(ctx, actor.Did(record.AdoptEdit), b, drift, reason); !errors.Is(err, store.ErrNotFound) {
			return err
		}
		return nil
	}
	return Edit{App: name, Base: drift.Base, Change: change}, result, err
}

// OverwriteDrift has the live release published over an outside edit, and over no later one.
func (s *Service) OverwriteDrift(ctx context.Context, actor record.Actor, name, id, reason string) error {
	b, drift, err := s.drift(ctx, actor, name, id)
	if err != nil {
		return err
	}
	if b.App.Archived {
		return fault.New(fault.Conflict, "app %q is archived; restore it to change its rules", name)
	}
	if reason, err = checkReason(reason); err != nil {
		return err
	}
	if err := s.giveUp(ctx, actor.Did(record.Overwrite), b, drift, reason); err != nil {
		return orGone(err, id)
	}
	return nil
}

func (s *Service) giveUp(ctx context.Context, entry record.AuditEntry, b store.Bound, drift record.Drift, reason string) error {
	defer s.outbox.Raise()
	entry.App, entry.Subject, entry.Reason = drift.App, drift.DataID, reason
	return s.store.GiveUpDrift(ctx, b.App.ID, drift.ID, entry)
}
