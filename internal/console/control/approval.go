package control

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"slices"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/auth"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// nobodyBehind refuses the bootstrap token: whoever holds it could ask with it and approve as themselves.
func nobodyBehind(app string) error {
	return fault.New(fault.Forbidden,
		"app %q needs a second person's approval, and the bootstrap token is no person: use a user's API token, or an override", app)
}

// request files an unnamed plan for approval, and returns the one that now waits. That is an earlier one if
// it asks the same, or if both came of an app's rule file and the newer has a say in all of the older's fields.
func (s *Service) request(ctx context.Context, b *batch, actor record.Actor, p *store.Plan) (*record.Plan, error) {
	step := &p.Steps[0]
	if !actor.Answerable() {
		return nil, nobodyBehind(step.App)
	}
	parts := []any{p.Action == record.KeepPlan, p.Target, p.Terms, p.Draft().Apps}
	if p.Action == record.ExtendPlan {
		parts = append(parts, p.Until.UTC())
	}
	live, err := s.asItIs(ctx, step.App)
	if err != nil {
		return nil, err
	}
	for _, a := range step.Changes {
		if id := live.head.Identities.Of(a.Rule); id != a.Rule { // an earlier request may mean another rule by that name
			parts = append(parts, id)
		}
	}
	asked, err := json.Marshal(parts)
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256(asked)
	p.State, p.Fingerprint, step.NeedsApproval = record.Waiting, sum[:], true
	waiting, err := s.store.PlansIn(ctx, step.App, record.Waiting)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(waiting, func(old *store.Plan) bool { return bytes.Equal(old.Fingerprint, p.Fingerprint) }); i >= 0 {
		return &waiting[i].Plan, nil
	}
	for _, old := range waiting {
		if p.FromFile && old.FromFile && old.Author() == actor.Name && covers(step.Changes, old.Steps[0].Changes) {
			old.Heading, old.Action, old.Steps, old.Via, old.Fingerprint = p.Heading, p.Action, p.Steps, p.Via, p.Fingerprint
			old.Revision++
			sign(old, actor)
			p = old
			break
		}
	}
	b.save(p)
	b.note(actor, record.AskApproval, p, p.Reason)
	return &p.Plan, s.refresh(ctx, b, p)
}

// covers reports whether newer has a say in all that older changes.
func covers(newer, older []rules.Amendment) bool {
	byRule := make(map[string]rules.Amendment, len(newer))
	for _, a := range newer {
		byRule[a.Rule] = a
	}
	for _, old := range older {
		a, ok := byRule[old.Rule]
		if a.Remove || a.Add != "" {
			continue
		}
		if !ok || old.Remove || old.Add != "" || (old.Before != "" || old.Last) && a.Before == "" && !a.Last {
			return false
		}
		for field := range old.Set {
			if _, ok := a.Set[field]; !ok {
				return false
			}
		}
	}
	return true
}

// approve clears the plan in each app that waits and that the actor may edit.
func approve(ctx context.Context, s *Service, c call) error {
	p := c.plan
	switch {
	case p.State != record.Waiting:
		return cannot(p)
	case c.Revision == 0:
		return fault.Field("revision", "name the revision that you have read; the plan is at %d", p.Revision)
	case c.Override:
	case c.actor.UserID == 0 || c.actor.Service:
		return fault.New(fault.Forbidden, "only a person can approve, when logged in or with their own API token")
	case slices.Contains(p.Authors, c.actor.Name):
		return fault.New(fault.Forbidden, "nobody approves their own change: ask another editor of the app")
	}
	if err := s.checkServiceAuthor(ctx, p); err != nil && !c.Override {
		return err
	}
	var refusal error
	cleared := false
	for i := range p.Steps {
		step := &p.Steps[i]
		if !step.Awaits() {
			continue
		}
		if refusal = c.clear(step.App); refusal == nil {
			step.ApprovedBy, step.Overridden, cleared = c.actor.Name, c.Override, true
		}
	}
	if !cleared {
		return refusal
	}
	return s.proceed(ctx, c.batch, p)
}

// checkServiceAuthor refuses a plan, from before its app needed approval, of a service account that had its token from the bootstrap token.
func (s *Service) checkServiceAuthor(ctx context.Context, p *store.Plan) error {
	if p.Author() == record.BootstrapName || !slices.Contains(p.Authors, record.BootstrapName) {
		return nil
	}
	author, err := s.store.Account(ctx, p.Author())
	if author.Service {
		return nobodyBehind(p.Steps[0].App)
	}
	return err
}

func (c call) clear(app string) error {
	if c.Override {
		return c.override(c.actor, app, c.plan.Label(), c.Reason)
	}
	if err := auth.Require(c.actor, record.Editor, app); err != nil {
		return err
	}
	// A plan from before the app needed approval may have come from anyone with that token.
	if c.plan.Author() == record.BootstrapName {
		return nobodyBehind(app)
	}
	c.noteIn(app, c.actor, record.ApprovePlan, c.plan.Label(), c.Reason)
	return nil
}

// override lets an admin go without the second person.
func (b *batch) override(actor record.Actor, app, subject, reason string) error {
	if err := auth.Require(actor, record.Admin, app); err != nil {
		return err
	}
	b.noteIn(app, actor, record.Override, subject, reason)
	b.alert(app, "%s overrode the approval that %s needs: %s", "%s 越过了 %s 所需的审批：%s", actor.Name, app, reason)
	return nil
}

func reject(_ context.Context, _ *Service, c call) error {
	if c.plan.State != record.Waiting {
		return cannot(c.plan)
	}
	if !slices.ContainsFunc(c.plan.Steps, func(step record.Step) bool { return step.NeedsApproval && c.actor.Can(record.Editor, step.App) }) {
		return requireEditor(c.actor, c.plan.Plan)
	}
	if _, err := checkReason(c.Reason); err != nil {
		return err
	}
	c.close(c.plan, record.Rejected, c.actor, typed(c.Reason))
	c.note(c.actor, record.RejectPlan, c.plan, c.Reason)
	return nil
}

// SetApproval says whether an app needs a second person for each change. To lift that
// is such a change: it returns the request that waits, or nil once the setting holds.
func (s *Service) SetApproval(ctx context.Context, actor record.Actor, name string, needed bool, d record.Decision) (request *record.Plan, err error) {
	if d.Reason, err = checkReason(d.Reason); err != nil {
		return nil, err
	}
	err = s.transact(ctx, func(b *batch) error {
		request = nil
		app, err := s.app(ctx, actor, record.Admin, name)
		switch {
		case err != nil || app.NeedsApproval == needed:
			return err
		case needed:
			b.setApproval(actor, name, true, d.Reason)
			return s.holdScheduled(ctx, b, name)
		case d.Override:
			b.setApproval(actor, name, false, d.Reason)
			return b.override(actor, name, "", d.Reason)
		}
		p, err := s.newPlan(ctx, actor, record.ApprovalOff, record.Heading{Reason: d.Reason}, record.Step{Intent: record.Intent{App: name}})
		if err == nil {
			request, err = s.request(ctx, b, actor, p)
		}
		return err
	})
	return request, err
}

func (b *batch) setApproval(actor record.Actor, app string, needed bool, reason string) {
	action := record.ApprovalOff
	if needed {
		action = record.ApprovalOn
	}
	b.Approval = map[string]bool{app: needed}
	b.noteIn(app, actor, action, "", reason)
}
