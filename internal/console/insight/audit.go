package insight

import (
	"context"
	"encoding/json"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/auth"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/fault"
)

// Audit returns a page of the entries that the actor may read: those of the apps
// they may view and, for an admin of the team, the team's.
func (s *Service) Audit(ctx context.Context, actor record.Actor, f record.AuditFilter) (record.AuditPage, error) {
	return s.auditPage(ctx, actor, f, temporaryEnds{})
}

func (s *Service) auditPage(ctx context.Context, actor record.Actor, f record.AuditFilter, ends temporaryEnds) (record.AuditPage, error) {
	scope := store.AuditScope{Team: actor.Can(record.Admin, "")}
	switch {
	case f.App != "":
		if _, err := s.control.App(ctx, actor, f.App); err != nil {
			return record.AuditPage{}, err
		}
	case actor.InstanceOf != "":
		return record.AuditPage{}, auth.Require(actor, record.Viewer, "")
	case !actor.Can(record.Viewer, ""):
		scope.Apps = []string{}
		for app := range actor.Apps {
			if actor.Can(record.Viewer, app) {
				scope.Apps = append(scope.Apps, app)
			}
		}
	}
	limit := min(f.Limit, control.MaxPage)
	f.Limit = limit + 1
	entries, err := s.store.Audit(ctx, f, scope)
	if err == nil {
		err = s.markTemporary(ctx, entries, ends)
	}
	if len(entries) > limit {
		return record.AuditPage{Entries: entries[:limit], Next: entries[limit-1].ID}, err
	}
	return record.AuditPage{Entries: entries}, err
}

// exports has a place for each export under way. One holds a database connection
// while its reader is slow, so a few stalled downloads must not take them all.
var exports = make(chan struct{}, 3)

// AuditSink takes an export: each entry, without its Changes, and then each of those.
type AuditSink interface {
	Entry(record.AuditEntry) error
	Change(json.RawMessage) error
}

// ExportAudit gives sink all that f selects and the actor may read, newest first. It
// holds one page of entries and one change at a time.
func (s *Service) ExportAudit(ctx context.Context, actor record.Actor, f record.AuditFilter, sink AuditSink) error {
	select {
	case exports <- struct{}{}:
		defer func() { <-exports }()
	default:
		return fault.New(fault.Throttled, "%d exports are under way; try again when one has ended", cap(exports))
	}
	ends := temporaryEnds{}
	for f.Limit, f.MaxChanges = control.MaxPage, 0; ; {
		page, err := s.auditPage(ctx, actor, f, ends)
		if err != nil {
			return err
		}
		if err := s.exportPage(ctx, page.Entries, f.Rule, sink); err != nil || page.Next == 0 {
			return err
		}
		f.Before = page.Next
	}
}

func (s *Service) exportPage(ctx context.Context, entries []record.AuditEntry, rule string, sink AuditSink) error {
	ids := make([]int64, len(entries))
	for i, e := range entries {
		ids[i], entries[i].MoreChanges = e.ID, 0
	}
	reach := func(id int64) error {
		for ; len(entries) > 0 && entries[0].ID >= id; entries = entries[1:] {
			if err := sink.Entry(entries[0]); err != nil {
				return err
			}
		}
		return nil
	}
	err := s.store.EachAuditChange(ctx, ids, rule, func(id int64, change json.RawMessage) error {
		if err := reach(id); err != nil {
			return err
		}
		return sink.Change(change)
	})
	if err != nil {
		return err
	}
	return reach(0)
}
