package control

import (
	"context"
	"encoding/json"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/fault"
)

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
	for f.Limit, f.MaxChanges = MaxPage, 0; ; {
		page, err := s.Audit(ctx, actor, f)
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
