package store

import (
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// storedPlan is plans.plan. The changes of its steps can be large, so they have a column of their own.
type storedPlan struct {
	ID        int64           `json:"id"`
	Name      string          `json:"name,omitempty"`
	Reason    string          `json:"reason"`
	Start     time.Time       `json:"start,omitzero"`
	End       time.Time       `json:"end,omitzero"`
	ExpiresIn *rules.Duration `json:"expiresIn,omitempty"`
	Guard     *storedGuard    `json:"guard,omitempty"`
	Canary    *storedCanary   `json:"canary,omitempty"`

	State       record.PlanState `json:"state"`
	Action      record.Action    `json:"action"`
	Target      int64            `json:"target,omitempty"`
	Revision    int64            `json:"revision"`
	DiffMovedAt int64            `json:"diffMovedAt,omitempty"`
	Authors     []string         `json:"authors"`
	Via         string           `json:"via,omitempty"`
	FromFile    bool             `json:"fromFile,omitempty"`
	Steps       []storedStep     `json:"apps"`

	Created    time.Time     `json:"created"`
	Started    time.Time     `json:"started,omitzero"`
	Ends       time.Time     `json:"ends,omitzero"`
	GuardUntil time.Time     `json:"guardUntil,omitzero"`
	Closed     time.Time     `json:"closed,omitzero"`
	ClosedBy   string        `json:"closedBy,omitempty"`
	Note       string        `json:"note,omitempty"`
	Remark     storedRemark  `json:"remark,omitempty"`
	Breach     *storedBreach `json:"breach,omitempty"`
	Awaited    []string      `json:"awaited,omitempty"`
	Unreached  []string      `json:"unreached,omitempty"`
	EditedBy   []string      `json:"editedBy,omitempty"`
	Until      time.Time     `json:"until,omitzero"`
	HeldFor    string        `json:"heldFor,omitempty"`
	SentToAll  time.Time     `json:"sentToAll,omitzero"`
	Verdict    storedRemark  `json:"verdict,omitempty"`
}

type storedCanary struct {
	Labels    wire.Labels `json:"labels,omitempty"`
	Percent   float64     `json:"percent,omitempty"`
	Instances int         `json:"instances,omitempty"`
	ThenAll   bool        `json:"thenAll,omitempty"`
}

type storedTrial struct {
	Version int64    `json:"version"`
	Chosen  []string `json:"chosen,omitempty"`
}

type storedGuard struct {
	Within      rules.Duration `json:"within"`
	MaxRefused  *float64       `json:"maxRefused,omitempty"`
	MaxErrors   *float64       `json:"maxErrors,omitempty"`
	MinRequests int64          `json:"minRequests,omitempty"`
}

type storedBreach struct {
	App      string    `json:"app"`
	Resource string    `json:"resource,omitempty"`
	Errors   bool      `json:"errors"`
	Bad      int64     `json:"bad"`
	Unrouted int64     `json:"unrouted,omitempty"`
	Requests int64     `json:"requests"`
	Bound    float64   `json:"bound"`
	Time     time.Time `json:"time"`
}

type storedStep struct {
	App           string       `json:"app"`
	Shadow        bool         `json:"shadow,omitempty"`
	NeedsApproval bool         `json:"needsApproval,omitempty"`
	ApprovedBy    string       `json:"approvedBy,omitempty"`
	Overridden    bool         `json:"overridden,omitempty"`
	ByAdmin       bool         `json:"byAdmin,omitempty"`
	BaseVersion   int64        `json:"baseVersion"`
	StartVersion  int64        `json:"startVersion,omitempty"`
	EndVersion    int64        `json:"endVersion,omitempty"`
	Watched       []string     `json:"watched,omitempty"`
	Reroutes      bool         `json:"reroutes,omitempty"`
	Left          []rules.Spot `json:"left,omitempty"`
	Written       []int64      `json:"written,omitempty"`
	Shown         string       `json:"shown,omitempty"`
	Trial         *storedTrial `json:"trial,omitempty"`
	PromotedFrom  string       `json:"promotedFrom,omitempty"`
}

func storePlan(p record.Plan) storedPlan {
	return storedPlan{
		ID: p.ID, Name: p.Name, Reason: p.Reason, Start: p.Start, End: p.End, ExpiresIn: p.ExpiresIn, Guard: (*storedGuard)(p.Guard),
		State: p.State, Action: p.Action, Target: p.Target, Revision: p.Revision, DiffMovedAt: p.DiffMovedAt,
		Authors: p.Authors, Via: p.Via, FromFile: p.FromFile, Steps: mapped(p.Steps, storeStep),
		Created: p.Created, Started: p.Started, Ends: p.Ends, GuardUntil: p.GuardUntil,
		Closed: p.Closed, ClosedBy: p.ClosedBy, Note: p.Note, Remark: storeRemark(p.Remark), Breach: (*storedBreach)(p.Breach),
		Awaited: p.Awaited, Unreached: p.Unreached, EditedBy: p.EditedBy, Until: p.Until, HeldFor: p.HeldFor,
		Canary: (*storedCanary)(p.Canary), SentToAll: p.SentToAll, Verdict: storeRemark(p.Verdict),
	}
}

func (p storedPlan) restore() record.Plan {
	terms := record.Terms{ExpiresIn: p.ExpiresIn, Guard: (*record.Guard)(p.Guard), Canary: (*record.Canary)(p.Canary)}
	return record.Plan{
		ID: p.ID, Heading: record.Heading{Name: p.Name, Reason: p.Reason, Start: p.Start, End: p.End, Terms: terms},
		State: p.State, Action: p.Action, Target: p.Target, Revision: p.Revision, DiffMovedAt: p.DiffMovedAt,
		Authors: p.Authors, Via: p.Via, FromFile: p.FromFile, Steps: mapped(p.Steps, storedStep.restore),
		Created: p.Created, Started: p.Started, Ends: p.Ends, GuardUntil: p.GuardUntil,
		Closed: p.Closed, ClosedBy: p.ClosedBy, Note: p.Note, Remark: p.Remark.restore(), Breach: (*record.Breach)(p.Breach),
		Awaited: p.Awaited, Unreached: p.Unreached, EditedBy: p.EditedBy, Until: p.Until, HeldFor: p.HeldFor,
		SentToAll: p.SentToAll, Verdict: p.Verdict.restore(),
	}
}

func storeStep(s record.Step) storedStep {
	return storedStep{
		App: s.App, Shadow: s.Shadow,
		NeedsApproval: s.NeedsApproval, ApprovedBy: s.ApprovedBy, Overridden: s.Overridden, ByAdmin: s.ByAdmin,
		BaseVersion: s.BaseVersion, StartVersion: s.StartVersion, EndVersion: s.EndVersion,
		Watched: s.Watched, Reroutes: s.Reroutes, Left: s.Left, Written: s.Written, Shown: s.Shown,
		Trial: (*storedTrial)(s.Trial), PromotedFrom: s.PromotedFrom,
	}
}

func (s storedStep) restore() record.Step {
	return record.Step{
		Intent:        record.Intent{App: s.App, Shadow: s.Shadow},
		NeedsApproval: s.NeedsApproval, ApprovedBy: s.ApprovedBy, Overridden: s.Overridden, ByAdmin: s.ByAdmin,
		BaseVersion: s.BaseVersion, StartVersion: s.StartVersion, EndVersion: s.EndVersion,
		Watched: s.Watched, Reroutes: s.Reroutes, Left: s.Left, Written: s.Written, Shown: s.Shown,
		Trial: (*record.Trial)(s.Trial), PromotedFrom: s.PromotedFrom,
	}
}
