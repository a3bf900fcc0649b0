package record

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/rules"
)

// Actions on plans. The first six add a release to each app of a plan that runs.
const (
	StartPlan     Action = "start-plan"
	EndPlan       Action = "end-plan"
	GuardRollback Action = "guard-rollback"
	GuardBreach   Action = "guard-breach" // a bound was passed, and there was nothing to take back
	KeepPlan      Action = "keep-plan"
	ExtendPlan    Action = "extend-plan"
	HoldPlan      Action = "hold-plan"
	SavePlan      Action = "save-plan"
	SubmitPlan    Action = "submit-plan"
	AskApproval   Action = "ask-approval"
	ApprovePlan   Action = "approve"
	RejectPlan    Action = "reject"
	CancelPlan    Action = "cancel-plan"
	PassGuard     Action = "pass-guard"
	FailPlan      Action = "fail-plan"
	Override      Action = "override"
	ApprovalOn    Action = "approval-on"
	ApprovalOff   Action = "approval-off"
)

// Terms say where a change goes first, and when it takes itself back. The zero value goes to all, and stays.
type Terms struct {
	ExpiresIn *rules.Duration `json:"expiresIn,omitempty" doc:"How long the change lasts from when it takes effect, such as 30m."`
	Guard     *Guard          `json:"guard,omitempty"`
	Canary    *Canary         `json:"canary,omitempty"`
}

// Guard rolls a change back if, soon after it, too great a share of requests goes wrong.
type Guard struct {
	Within      rules.Duration `json:"within" jsonschema:"required" doc:"5s to 1h."`
	MaxRefused  *float64       `json:"maxRefused,omitempty" doc:"A share of all requests, from 0 to under 1."`
	MaxErrors   *float64       `json:"maxErrors,omitempty" doc:"A share of those that passed."`
	MinRequests int64          `json:"minRequests,omitempty" jsonschema:"default=20"`
}

// UsualGuard is how long a guard watches unless someone says otherwise.
const UsualGuard = rules.Duration(5 * time.Minute)

// Breach is what made a guard roll back.
type Breach struct {
	App      string    `json:"app"`
	Resource string    `json:"resource,omitempty"` // "" for all traffic
	Errors   bool      `json:"errors" doc:"Else refusals."`
	Bad      int64     `json:"bad"`
	Unrouted int64     `json:"unrouted,omitempty" doc:"Of bad, those that matched no route."`
	Requests int64     `json:"requests"`
	Bound    float64   `json:"bound"`
	Time     time.Time `json:"time"`
}

// Intent is what a plan does to one app.
type Intent struct {
	App     string            `json:"app" jsonschema:"required"`
	Changes []rules.Amendment `json:"changes,omitempty"`
	Shadow  bool              `json:"shadow,omitempty" doc:"Put every limit in shadow."`
}

// Heading is what an author says of a plan as a whole.
type Heading struct {
	Name   string    `json:"name,omitempty" doc:"Needed to save a plan. One that came of a plain edit has none."`
	Reason string    `json:"reason" jsonschema:"required"`
	Start  time.Time `json:"start,omitzero" doc:"By default, once submitted and approved."`
	End    time.Time `json:"end,omitzero"`
	Terms
}

// EndIfStarted says when a plan ends if it starts now, or gives zero. One that is late still ends on time.
func (h Heading) EndIfStarted(now time.Time) time.Time {
	if h.ExpiresIn == nil {
		return h.End
	}
	return cmp.Or(h.Start, now).Add(time.Duration(*h.ExpiresIn))
}

// Draft is a plan as its author writes it.
type Draft struct {
	Heading
	Apps []Intent `json:"apps"`
}

// Add puts more changes into the draft. New values for a rule join those that it has.
func (d *Draft) Add(more Intent) {
	at := slices.IndexFunc(d.Apps, func(i Intent) bool { return i.App == more.App })
	if at < 0 {
		d.Apps = append(d.Apps, more)
		return
	}
	intent := &d.Apps[at]
	intent.Shadow = intent.Shadow || more.Shadow
	last := make(map[string]int, len(intent.Changes))
	for i, a := range intent.Changes {
		last[a.Rule] = i
	}
	for _, a := range more.Changes {
		i, known := last[a.Rule]
		if !known || a.Remove || a.Add != "" || a.Before != "" || a.Last || intent.Changes[i].Remove || intent.Changes[i].Add != "" {
			intent.Changes = append(intent.Changes, a)
			continue
		}
		joined := map[string]json.RawMessage{}
		maps.Copy(joined, intent.Changes[i].Set)
		maps.Copy(joined, a.Set)
		intent.Changes[i].Set = joined
	}
}

// Remove takes an app's change at an index out of the draft or, for -1, its shadow.
func (d *Draft) Remove(app string, index int) {
	for i := range d.Apps {
		if intent := &d.Apps[i]; intent.App == app && index < 0 {
			intent.Shadow = false
		} else if intent.App == app && index < len(intent.Changes) {
			intent.Changes = slices.Delete(intent.Changes, index, index+1)
		}
	}
	d.Apps = slices.DeleteFunc(d.Apps, func(i Intent) bool { return !i.Shadow && len(i.Changes) == 0 })
}

// PlanState says where in its life a plan is.
type PlanState string

// The states of a plan. The first four are open.
const (
	Drafted    PlanState = "draft"
	Waiting    PlanState = "waiting" // for approval
	Scheduled  PlanState = "scheduled"
	Running    PlanState = "running"
	Done       PlanState = "done" // its changes stay
	Ended      PlanState = "ended"
	RolledBack PlanState = "rolled-back"
	Breached   PlanState = "breached" // its guard found nothing left to take back
	Cancelled  PlanState = "cancelled"
	Rejected   PlanState = "rejected"
	Missed     PlanState = "missed" // its end came before it could start, or the plan that it was about is over
	Failed     PlanState = "failed"
)

// Unstarted reports whether the plan may yet start.
func (s PlanState) Unstarted() bool { return s == Drafted || s == Waiting || s == Scheduled }

// TakenBack reports whether the plan was in force, and no longer is.
func (s PlanState) TakenBack() bool { return s == Ended || s == RolledBack || s == Breached }

// Open reports whether more will happen to the plan.
func (s PlanState) Open() bool { return s.Unstarted() || s == Running }

// Plan is a change with a life of its own: a named bundle of changes, or an edit that
// expires, is guarded or waits for approval.
type Plan struct {
	ID int64 `json:"id"`
	Heading
	State       PlanState `json:"state"`
	Action      Action    `json:"action" doc:"What its start does: change rules or tiers, lift the need for approval, or end, keep or extend its target."`
	Target      int64     `json:"target,omitempty" doc:"The plan that it would end, extend or keep."`
	Revision    int64     `json:"revision"` // counts its edits; an approval names one
	DiffMovedAt int64     `json:"diffMovedAt,omitempty" doc:"The last revision that came of an edit to the live rules."`
	Authors     []string  `json:"authors"` // all who edited or submitted it, the latest last
	Via         string    `json:"via,omitempty"`
	FromFile    bool      `json:"fromFile,omitempty" doc:"It is a request to apply the app's rule file."`
	Steps       []Step    `json:"apps"`

	Created    time.Time `json:"created"`
	Started    time.Time `json:"started,omitzero"`
	Ends       time.Time `json:"ends,omitzero"`
	GuardUntil time.Time `json:"guardUntil,omitzero" doc:"While the guard watches."`
	Closed     time.Time `json:"closed,omitzero"`
	ClosedBy   string    `json:"closedBy,omitempty"`
	Note       string    `json:"note,omitempty" doc:"Why it closed."`
	Remark     Remark    `json:"remark,omitempty"` // Note, if that is Sluice's own
	Breach     *Breach   `json:"breach,omitempty"`
	Awaited    []string  `json:"awaited,omitempty" doc:"Instances whose late counts its guard waits for."`
	Unreached  []string  `json:"unreached,omitempty" doc:"Instances not known to have the change when its guard's time was over."`
	EditedBy   []string  `json:"editedBy,omitempty" doc:"Who has edited it in the console since its file was last applied."`
	Until      time.Time `json:"until,omitzero" doc:"The new end that it asks for its target."`
	HeldFor    string    `json:"heldFor,omitempty" doc:"Its submitter, if it was held because they were disabled or lost their rights."`
	SentToAll  time.Time `json:"sentToAll,omitzero" doc:"When its canary went to all instances."`
	Verdict    Remark    `json:"verdict,omitempty" doc:"What its guard found of its canary."`

	// Tiers is filled in when one plan is read.
	Tiers *TierRequest `json:"tiers,omitempty" doc:"What it asks of the tier table."`
}

// Step is how a plan stands in one app.
type Step struct {
	Intent
	NeedsApproval bool   `json:"needsApproval,omitempty"`
	ApprovedBy    string `json:"approvedBy,omitempty"`
	Overridden    bool   `json:"overridden,omitempty"` // ApprovedBy went without a second person
	ByAdmin       bool   `json:"byAdmin,omitempty" doc:"Its submitter may change upstreams."`
	// BaseVersion is the release that it was written against and, once started, made on.
	BaseVersion  int64        `json:"baseVersion"`
	StartVersion int64        `json:"startVersion,omitempty"`
	EndVersion   int64        `json:"endVersion,omitempty"`
	Watched      []string     `json:"watched,omitempty"` // resources that the guard judges, besides the total
	Reroutes     bool         `json:"reroutes,omitempty" doc:"Its guard counts requests that match no route."`
	Left         []rules.Spot `json:"left,omitempty"` // what its end did not revert
	Written      []int64      `json:"written,omitempty" doc:"For each change, the release whose names it uses. If absent, baseVersion for all."`
	Shown        string       `json:"shown,omitempty" doc:"The digest of its diff at the plan's revision."`
	Trial        *Trial       `json:"trial,omitempty"`
	PromotedFrom string       `json:"promotedFrom,omitempty" doc:"The app and version, such as staging v12."`

	// These are filled in when one plan is read: what it did or, until it starts, would do now.
	Diff     []rules.Change `json:"diff,omitempty"`
	Problems rules.Problems `json:"problems,omitempty"`
	Warnings rules.Problems `json:"warnings,omitempty" doc:"Until it starts, what its review says; then, what its canary leaves out."`
	Sides    *Sides         `json:"sides,omitempty"`
	// Undone is filled in when plans are listed too.
	Undone bool `json:"undone,omitempty" doc:"The plan runs, but a rollback or later edits have left its end nothing to take back in this app."`
}

// WrittenAt returns the release whose names one of the step's changes uses.
func (s Step) WrittenAt(change int) int64 {
	if change < len(s.Written) {
		return s.Written[change]
	}
	return s.BaseVersion
}

// Awaits reports whether the step holds its plan up.
func (s Step) Awaits() bool { return s.NeedsApproval && s.ApprovedBy == "" }

// Label names the plan in the audit.
func (p Plan) Label() string {
	return strings.TrimSpace("#" + strconv.FormatInt(p.ID, 10) + " " + p.Name)
}

// Author is who last edited or submitted the plan.
func (p Plan) Author() string { return p.Authors[len(p.Authors)-1] }

// ChangesRules reports whether the plan's steps hold changes.
func (p Plan) ChangesRules() bool {
	return p.Target == 0 && p.Action != ApprovalOff && p.Action != SetTiers
}

// Undone reports whether the plan runs with nothing left to take back, in any of its apps.
func (p Plan) Undone() bool {
	return len(p.Steps) > 0 && !slices.ContainsFunc(p.Steps, func(s Step) bool { return !s.Undone })
}

// Editable reports whether the plan's draft may still change.
func (p Plan) Editable() bool { return p.Name != "" && p.State.Unstarted() }

// Allows reports whether the actor has role in each of the plan's apps.
func (p Plan) Allows(actor Actor, role Role) bool {
	return !slices.ContainsFunc(p.Steps, func(s Step) bool { return !actor.Can(role, s.App) })
}

// Draft returns what the plan's authors wrote.
func (p Plan) Draft() Draft {
	d := Draft{Heading: p.Heading}
	for _, step := range p.Steps {
		step.Changes = slices.Clone(step.Changes)
		d.Apps = append(d.Apps, step.Intent)
	}
	return d
}

// Decision is what someone says as they move a plan on.
type Decision struct {
	Revision int64  `json:"revision" doc:"The call fails if the plan is at another."`
	Reason   string `json:"reason" doc:"Needed to reject, end, extend, keep or override."`
	Override bool   `json:"override" doc:"An admin goes without approval. The channels of any alerts that cover the app are told."`
	// One of these says how far to extend a plan.
	By    *rules.Duration `json:"by,omitempty" doc:"For extend: how much later it ends, such as 30m."`
	Until time.Time       `json:"until,omitzero" doc:"For extend, in place of by."`
}

// BootstrapName is who the audit says used the bootstrap token.
const BootstrapName = "bootstrap"

// EditsSomeApp reports whether the rights allow a change anywhere.
func (r Rights) EditsSomeApp() bool {
	return r.Can(Editor, "") || slices.ContainsFunc(slices.Collect(maps.Values(r.Apps)), func(role Role) bool { return role.Includes(Editor) })
}

// IsSystem reports whether a is Sluice itself, whose name no user can take.
func (a Actor) IsSystem() bool { return a.Name == System.Name && a.Role == Admin }

// ApprovalSetting says whether an app needs approval, and gives the request to lift that, if one was filed.
type ApprovalSetting struct {
	Needed bool  `json:"needsApproval"`
	Plan   *Plan `json:"plan,omitempty"`
}

// Waits reports whether the setting has yet to change.
func (a ApprovalSetting) Waits() bool { return a.Plan != nil }

// Waits reports whether the plan is held up for approval.
func (p Plan) Waits() bool { return p.State == Waiting }
