package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// A batch gathers what one transaction will store.
type batch struct {
	store.Batch
	now time.Time
}

func (b *batch) isEmpty() bool {
	return len(b.Releases)+len(b.Plans)+len(b.Entries)+len(b.Files) == 0 && b.TierChange == nil
}

// transact stores what fill gathers and starts its delivery. If another has changed
// what fill read, fill runs again, so only one of two consoles can act on the same facts.
func (s *Service) transact(ctx context.Context, fill func(*batch) error) error {
	for {
		b := batch{now: time.Now()}
		if err := fill(&b); err != nil || b.isEmpty() {
			return err
		}
		published, err := s.store.Publish(ctx, b.Batch)
		if errors.Is(err, store.ErrOtherKey) {
			err = cmp.Or(s.SyncKey(ctx), err)
		}
		if errors.Is(err, store.ErrStale) {
			continue
		}
		if err != nil {
			return err
		}
		for _, r := range b.Releases {
			s.onRelease(published[r.Entry.App].AppID, r.Sealed)
			s.heads.Store(r.Entry.App, published[r.Entry.App].Snapshot)
			s.outbox.Raise()
		}
		return nil
	}
}

// release signs p and adds it to b. r gives the audit entry and the rights that it
// has, and may give a Version to reach and a Seq to take.
func (s *Service) release(ctx context.Context, b *batch, p proposal, r store.NewRelease) (err error) {
	r.Version, r.Seq = max(r.Version, p.head.Version+1), cmp.Or(r.Seq, max(p.head.Seq+1, b.now.UnixMilli()))
	if r.Identities == nil {
		r.Identities, err = s.identitiesAfter(ctx, p, r.Version)
		if err != nil {
			return err
		}
	}
	signed := wire.Release{App: r.Entry.App, Version: r.Version, Seq: r.Seq, Rules: p.set, Identities: r.Identities}
	signed.Ends, err = s.endsAfter(ctx, b, p, signed)
	if err != nil {
		return err
	}
	signed.Canary, err = s.canaryAfter(ctx, b, p, signed.Ends)
	if err != nil {
		return err
	}
	key := s.key()
	r.Signer = key.Public()
	r.Envelope, err = seal(signed, key)
	if err != nil {
		return err
	}
	if size := len(r.Envelope); size > wire.MaxEnvelope {
		return fault.New(fault.Invalid, "the release would be %d bytes, and Nacos takes at most %d; split the app", size, wire.MaxEnvelope)
	}
	r.Head, r.Set, r.Renames, r.Entry.Changes = p.head, p.set, p.renames, p.outcome.Changes
	b.Releases = append(b.Releases, r)
	return nil
}

// relyOn makes a batch with no release of an app fail, as one with a release would, if the app moves on meanwhile.
func (b *batch) relyOn(p proposal) {
	if b.Unchanged == nil {
		b.Unchanged = map[string]int64{}
	}
	b.Unchanged[p.app.Name] = p.head.Seq
}

func (b *batch) save(plans ...*store.Plan) { b.Plans = append(b.Plans, plans...) }

func (b *batch) saves(id int64) bool {
	return slices.ContainsFunc(b.Plans, func(p *store.Plan) bool { return p.ID == id })
}

// note writes into the audit of each app of the plan, and of others that it had.
func (b *batch) note(actor record.Actor, action record.Action, p *store.Plan, reason string, others ...record.Step) {
	noted := map[string]bool{}
	for _, step := range slices.Concat(p.Steps, others) {
		if !noted[step.App] {
			noted[step.App] = true
			b.noteIn(step.App, actor, action, p.Label(), reason)
		}
	}
}

func (b *batch) noteIn(app string, actor record.Actor, action record.Action, subject, reason string) {
	e := actor.Did(action)
	e.App, e.Subject, e.Reason = app, subject, reason
	b.Entries = append(b.Entries, e)
}

// remarkIn writes what Sluice did to a plan into an app's audit.
func (b *batch) remarkIn(app string, action record.Action, p *store.Plan, why record.Remark) {
	b.noteIn(app, record.System, action, p.Label(), why.English())
	b.Entries[len(b.Entries)-1].Remark = why
}

// alert tells an app's alert channels, if the batch is stored.
func (b *batch) alert(app, english, chinese string, args ...any) {
	b.Notices = append(b.Notices, record.Notice{App: app, Text: fmt.Sprintf(english, args...), Chinese: fmt.Sprintf(chinese, args...)})
}

// alertOf is alert for texts that take a plan's label, and end in a remark.
func (b *batch) alertOf(app string, p *store.Plan, english, chinese string, why record.Remark) {
	b.alert(app, english+"%[3]s", chinese+"%[4]s", p.Label(), p.Author(), why.English(), why.Chinese())
}
