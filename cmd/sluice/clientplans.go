package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/alecthomas/kong"

	"github.com/sluice-gateway/sluice/internal/api"
	"github.com/sluice-gateway/sluice/internal/api/client"
	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// errWaits has an exit code of its own, so that a CI job can tell it from success and from failure.
var errWaits = errors.New("nothing has changed yet: this waits for a second person's approval")

const exitWaits = 3

func waitsIf(waits bool, err error) error {
	if err == nil && waits {
		return errWaits
	}
	return err
}

// OverrideFlag is for an admin in an emergency.
type OverrideFlag struct {
	Override bool `help:"As an admin, go without the approval that the app needs. The channels of the app's alerts, if it has any, are told."`
}

// TermFlags say when a change takes itself back.
type TermFlags struct {
	ExpiresIn   *rules.Duration `placeholder:"30m" help:"Take the change back after this time, but for what others have edited since."`
	MaxRefused  *client.Share   `placeholder:"20%" help:"Guard the change: roll it back if more than this share of requests is refused."`
	MaxErrors   *client.Share   `placeholder:"5%" help:"Guard the change: roll it back if more than this share of passed requests fails."`
	GuardFor    rules.Duration  `placeholder:"5m" help:"How long the guard watches (default: 5m)."`
	MinRequests int64           `placeholder:"N" help:"The fewest requests that the guard judges by (default: 20)."`
}

func (f TermFlags) terms() record.Terms {
	terms := record.Terms{ExpiresIn: f.ExpiresIn}
	guard := record.Guard{Within: f.GuardFor, MaxRefused: (*float64)(f.MaxRefused), MaxErrors: (*float64)(f.MaxErrors), MinRequests: f.MinRequests}
	if guard != (record.Guard{}) {
		guard.Within, terms.Guard = cmp.Or(guard.Within, record.UsualGuard), &guard
	}
	return terms
}

// awaitPlan follows an edit through its approval and its guard, and returns the release that it made.
func awaitPlan(ctx context.Context, console *client.Client, id int64, patience time.Duration) (version int64, err error) {
	p, err := console.AwaitPlan(ctx, id, patience)
	if err := waitsIf(p.Waits(), err); err != nil {
		return 0, err
	}
	if p.State != record.Running && p.State != record.Done || p.Unproven() {
		return 0, errors.New(client.StandingText(p))
	}
	fmt.Fprintln(os.Stderr, client.StandingText(p))
	if p.OnTrial() {
		return p.Steps[0].Trial.Version, nil
	}
	return p.Steps[0].StartVersion, nil
}

type shadowCommand struct {
	AppFlags
	EditFlags
}

func (c *shadowCommand) Run(ctx context.Context, console *client.Client) error {
	return c.publish(ctx, console, c.App, func(e api.Edit) (api.Outcome, error) { return console.Shadow(ctx, c.App, e) })
}

type approvalCommand struct {
	AppFlags
	OutputFlag
	OverrideFlag
	Setting string `arg:"" enum:"on,off" help:"on, or off, which needs approval itself."`
	Reason  string `short:"m" required:"" placeholder:"TEXT" help:"Why; it goes into the audit."`
}

func (c *approvalCommand) Run(ctx context.Context, console *client.Client) error {
	setting, err := console.SetApproval(ctx, c.App, c.Setting == "on", c.Reason, c.Override)
	return waitsIf(setting.Waits(), show(c.OutputFlag, setting, client.ApprovalText, err))
}

type plansCommands struct {
	ClientFlags
	List    listPlansCommand `cmd:"" default:"withargs" help:"List plans, temporary and guarded changes, and requests for approval."`
	Show    showPlanCommand  `cmd:"" help:"Show a plan with its diffs."`
	Get     getPlanCommand   `cmd:"" help:"Print a plan as a plan file, to use it again."`
	Apply   applyPlanCommand `cmd:"" help:"Save a plan file as the plan of its name, and submit it."`
	Submit  decideCommand    `cmd:"" help:"Send a draft on its way."`
	Approve decideCommand    `cmd:"" help:"Approve another person's change. It needs --revision."`
	Reject  decideCommand    `cmd:"" help:"Refuse a change that waits for approval."`
	Cancel  decideCommand    `cmd:"" help:"Call off a plan that has not started."`
	End     decideCommand    `cmd:"" help:"Take a plan's changes, or its canary, back now."`
	Extend  extendCommand    `cmd:"" help:"Put off the end of a temporary change."`
	Keep    decideCommand    `cmd:"" help:"Keep a plan's changes for good, or send its canary to all."`
	Copy    decideCommand    `cmd:"" help:"Make a new draft with a plan's changes."`
}

type listPlansCommand struct {
	OutputFlag
	App    string `placeholder:"NAME" help:"Only those that change this app."`
	Closed int    `default:"10" placeholder:"N" help:"How many that are over to list too (default: ${default})."`
}

func (c *listPlansCommand) Run(ctx context.Context, console *client.Client) error {
	plans, err := console.Plans(ctx, c.App, c.Closed)
	return show(c.OutputFlag, plans, client.PlansText, err)
}

// PlanArgument names a plan.
type PlanArgument struct {
	ID int64 `arg:"" help:"The plan's number."`
}

type showPlanCommand struct {
	OutputFlag
	PlanArgument
}

func (c *showPlanCommand) Run(ctx context.Context, console *client.Client) error {
	plan, err := console.Plan(ctx, c.ID)
	return show(c.OutputFlag, plan, client.PlanText, err)
}

type getPlanCommand struct{ PlanArgument }

func (c *getPlanCommand) Run(ctx context.Context, console *client.Client) error {
	plan, err := console.Plan(ctx, c.ID)
	return show(OutputFlag{Output: "json"}, plan.Draft(), nil, err)
}

type applyPlanCommand struct {
	OutputFlag
	Draft     bool   `help:"Save it, and do not submit it."`
	Overwrite bool   `help:"Go ahead even if someone else has edited the plan outside the file, or called it off."`
	File      string `arg:"" help:"A plan file in YAML or JSON; - is standard input."`
}

func (c *applyPlanCommand) Run(ctx context.Context, console *client.Client) error {
	data, err := readInput(ctx, c.File)
	if err != nil {
		return err
	}
	draft, err := client.ParsePlan(data)
	if err != nil {
		return fmt.Errorf("%s: %w", c.File, err)
	}
	plan, err := console.SavePlan(ctx, draft, !c.Draft, c.Overwrite)
	return waitsIf(plan.Waits(), show(c.OutputFlag, plan, client.PlanText, err))
}

type decideCommand struct {
	OutputFlag
	OverrideFlag
	PlanArgument
	Revision int64  `placeholder:"N" help:"Fail unless the plan is at this revision, which show prints."`
	Reason   string `short:"m" placeholder:"TEXT" help:"Why; it goes into the audit."`
}

func (c *decideCommand) Run(ctx context.Context, console *client.Client, k *kong.Context) error {
	return c.decide(ctx, console, k.Selected().Name, record.Decision{})
}

func (c *decideCommand) decide(ctx context.Context, console *client.Client, verb string, d record.Decision) error {
	d.Revision, d.Reason, d.Override = c.Revision, c.Reason, c.Override
	plan, err := console.Decide(ctx, c.ID, verb, d)
	return waitsIf(plan.Waits(), show(c.OutputFlag, plan, client.PlanText, err))
}

type extendCommand struct {
	Decision decideCommand   `embed:""`
	By       *rules.Duration `required:"" xor:"end" placeholder:"30m" help:"How much later it ends."`
	Until    string          `required:"" xor:"end" placeholder:"TIME" help:"When it ends, with the zone: 2030-11-12T04:00+08:00."`
}

func (c *extendCommand) Run(ctx context.Context, console *client.Client) error {
	until, ok := record.ParseZonedTime(c.Until)
	if !ok && c.By == nil {
		return fmt.Errorf("--until: write a time with its zone, such as 2030-11-12T04:00+08:00, not %q", c.Until)
	}
	return c.Decision.decide(ctx, console, "extend", record.Decision{By: c.By, Until: until})
}
