package engine

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/sluice-gateway/sluice/internal/limit"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// Explain says what a request meets: at a gateway, or in a service if the entry
// names a resource. It counts and drains the request, so e must serve no traffic.
func (e *Engine) Explain(entry Entry, now int64) wire.Explanation {
	c := new(Call)
	var v *Verdict
	if entry.Resource == "" {
		v = e.Route(c, entry.Request, now)
	} else {
		v = e.Enter(c, &entry, now)
	}
	c.Finish(Ignored, now)
	e.Drain(now)

	x := explainer{Call: c, now: now, Explanation: wire.Explanation{Groups: []string{}, Rules: []wire.Meeting{}}}
	if v.Refusal == malformedPath || v.Refusal == ambiguousPath {
		x.Malformed, x.Status = true, v.Refusal.Status
		return x.Explanation
	}
	if c.route != noRoute {
		x.Explanation.Route = c.chain
	}
	if v.Preflight {
		x.Preflight, x.Status = true, http.StatusNoContent
		if v.Refusal != nil {
			x.Status = v.Refusal.Status
		}
		return x.Explanation
	}
	for i := range c.members {
		x.visit(&c.members[i])
	}
	if c.inbound {
		for _, r := range c.release.system {
			x.meet(&r.rule, rules.AllTraffic, wire.Meeting{Effect: wire.EffectCounts})
		}
	}
	// Access lists, which are asked first, are also placed first.
	slices.SortStableFunc(x.met, func(a, b meeting) int { return cmp.Compare(a.position, b.position) })
	for _, m := range x.met {
		x.Rules = append(x.Rules, m.Meeting)
		if x.RefusedBy == "" && m.Effect == wire.EffectRefuses && !m.Shadow {
			x.RefusedBy, x.Status = m.Rule, m.refusal.Status
			if v.Refusal != nil && v.Refusal.Rule == m.Rule {
				x.Status = v.Refusal.Status
			}
		}
	}
	return x.Explanation
}

// BanStatus is the status with which a limit refuses a key that it has banned.
func BanStatus(l *rules.Limit) int {
	ban := banning{custom: l.Refusal}
	return ban.refusal(l.Name, time.Time{}).Status
}

type explainer struct {
	*Call
	wire.Explanation
	now int64
	met []meeting
}

type meeting struct {
	wire.Meeting
	*rule
}

func (x *explainer) meet(r *rule, resource string, m wire.Meeting) {
	m.Rule = r.name
	m.Kind = r.refusal.Kind
	m.Resource = resource
	m.Shadow = r.shadow
	x.met = append(x.met, meeting{m, r})
}

func (x *explainer) visit(in *member) {
	if in.isGroup {
		x.Groups = append(x.Groups, in.id)
	}
	for _, r := range in.access {
		refused := r.refused(x.Call, in)
		key := string(x.appendKey(nil, r.key, cmp.Or(refused, in), r.key.secret()))
		m := wire.Meeting{Effect: wire.EffectRefuses, KeyID: wire.KeyID{Key: key, Missing: key == ""}}
		if refused == nil {
			m.Effect = wire.EffectAdmits
		}
		x.meet(&r.rule, in.id, m)
	}
	for _, use := range in.limits {
		x.visitLimit(use, in)
	}
	for _, use := range in.breakers {
		x.meet(&use.rule, in.id, wire.Meeting{Effect: wire.EffectCounts})
	}
}

// visitLimit meets a limit once for each reading of its key.
func (x *explainer) visitLimit(use limitUse, in *member) {
	first := x.askLimit(use, in)
	others, problem := x.limitReadings(use, in)
	if problem != "" || x.cannotRead(use, in) {
		first.Effect = wire.EffectRefuses
	}
	x.meet(&use.rule, in.id, first)
	for i := range others {
		x.meet(&use.rule, in.id, x.askLimit(use, &others[i]))
	}
}

func (x *explainer) askLimit(use limitUse, in *member) (m wire.Meeting) {
	if !use.checks() {
		return wire.Meeting{Effect: wire.EffectCharges}
	}
	if !x.isForCaller(use.limitRule, in) {
		return wire.Meeting{Effect: wire.EffectOtherCaller}
	}
	key, missing := x.appendLimitKey(nil, use.limitRule, in, use.key.secret())
	m.KeyID = wire.KeyID{Key: string(key), Missing: missing}
	m.Effect = wire.EffectRefuses
	cl := claim{limitUse: use, quota: &use.quota}
	hasCount := x.identify(&cl, in)
	if !hasCount {
		rejected := missing && use.missing == rules.MissingReject && !x.cannotCarry(use.key, in)
		if !rejected {
			m.Effect = wire.EffectOtherKey
		}
		return m
	}
	if use.adaptive != nil && cl.quota.Threshold == 0 { // it has no ceiling
		m.Effect = wire.EffectCounts
		return m
	}
	m.Threshold = new(cl.quota.Threshold)
	m.Tier = use.tiers.nameOf(cl.quota)
	m.Exception = cl.isExcepted() && m.Tier == ""
	unspent := (&limit.Table{Budget: new(limit.Budget)}).Shard(notZero)
	unspent.Lock(x.now)
	defer unspent.Unlock()
	if use.adaptive != nil || unspent.Check(notZero, cl.quota, x.cost*use.cost).OK {
		m.Effect = wire.EffectCounts
	}
	return m
}

// cannotRead reports whether the limit refuses the request for a token or a body that it cannot read.
func (x *explainer) cannotRead(use limitUse, in *member) bool {
	return slices.ContainsFunc(in.keyChecks, func(k *keyCheck) bool {
		return k.limit == use.limitRule && x.isUnder(k, in) && x.unreadable(k.needed) != nil
	})
}
