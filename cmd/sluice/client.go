package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/sluice-gateway/sluice/internal/api"
	"github.com/sluice-gateway/sluice/internal/api/client"
	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// ClientCommands call a console's API.
type ClientCommands struct {
	Get        getCommand         `cmd:"" help:"Print an app's rules as a rule file."`
	Diff       diffCommand        `cmd:"" help:"Show what a rule file would change, or what differs between two releases."`
	Apply      applyCommand       `cmd:"" help:"Publish a rule file, unless it changes nothing."`
	History    historyCommand     `cmd:"" help:"List an app's releases."`
	Rollback   rollbackCommand    `cmd:"" help:"Restore an earlier release, or one rule of it, as a new release."`
	Promote    promoteCommand     `cmd:"" help:"Carry another app's protections and matches into this one."`
	Shadow     shadowCommand      `cmd:"" help:"Put all of an app's limits in shadow, for 30 minutes unless --expires-in is given."`
	Plans      plansCommands      `cmd:"" help:"Schedule changes, approve them, and end or keep temporary ones."`
	Tiers      tiersCommands      `cmd:"" help:"Show and change which keys are in which tier."`
	Usage      usageCommands      `cmd:"" help:"Show what a key has used, reset it or lift its ban, and export every key's usage."`
	Approval   approvalCommand    `cmd:"" help:"Say whether each change to an app needs a second person."`
	Status     statusCommand      `cmd:"" help:"Show how far the live release has come, and each instance."`
	Audit      auditCommand       `cmd:"" help:"Show who changed what, and why."`
	Traffic    trafficCommand     `cmd:"" help:"Show passed and blocked requests over time."`
	Resources  resourcesCommand   `cmd:"" help:"List the resources that an app's instances have reported."`
	Sentinel   sentinelCommands   `cmd:"" help:"Bind an app to Java Sentinel, and settle edits made in Nacos."`
	Apps       appsCommands       `cmd:"" help:"List, create, archive and restore apps."`
	Tokens     tokensCommands     `cmd:"" help:"List, issue and revoke tokens."`
	Users      usersCommands      `cmd:"" help:"List, add and change users."`
	SigningKey signingKeyCommands `cmd:"" help:"Print the public key that a gateway's --trust takes, or replace it."`

	ServiceAccounts serviceAccountsCommands `cmd:"" help:"Give CI, Prometheus and other programs accounts and tokens."`
}

// ClientFlags say how to reach a console. They give a command's Run its client.
type ClientFlags struct {
	Console string `default:"http://127.0.0.1:7070" placeholder:"URL" help:"The console (default: ${default})."`
	Token   string `placeholder:"TOKEN" help:"An API token. Prefer the variable, as others can read a command line."`
}

// ProvideClient is called by kong.
func (f *ClientFlags) ProvideClient() (*client.Client, error) { return client.New(f.Console, f.Token) }

// AppFlags name one app of a console.
type AppFlags struct {
	ClientFlags
	App string `required:"" placeholder:"NAME" help:"The app."`
}

// OutputFlag chooses between text for people and JSON for programs.
type OutputFlag struct {
	Output string `short:"o" default:"text" enum:"text,json" help:"Print text or json."`
}

func show[T any](f OutputFlag, value T, text func(T) string, err error) error {
	if err != nil {
		return err
	}
	if f.Output == "json" {
		encoder := json.NewEncoder(os.Stdout)
		encoder.SetIndent("", "  ")
		return encoder.Encode(value)
	}
	_, err = fmt.Print(text(value))
	return err
}

// EditFlags go with every change of rules.
type EditFlags struct {
	OutputFlag
	Reason      string        `short:"m" placeholder:"TEXT" help:"Why; it goes into the audit."`
	DryRun      bool          `help:"Show the changes, and publish nothing."`
	Wait        time.Duration `placeholder:"DURATION" help:"Fail unless the release is in Nacos and on every instance within this time. Also wait so long for approval, and for a guard's verdict."`
	AllowLost   bool          `help:"With --wait, go without the instances that have stopped reporting, or without any."`
	TermFlags   `group:"Taking it back"`
	CanaryFlags `group:"Rolling it out"`
	OverrideFlag
}

// publish makes an edit, shows what it did, and waits for it if asked to.
func (f EditFlags) publish(ctx context.Context, console *client.Client, app string, edit func(api.Edit) (api.Outcome, error)) error {
	if f.Reason == "" && !f.DryRun {
		return errors.New("give a --reason: it tells the next person why this changed")
	}
	canary, err := f.canary()
	if err != nil {
		return err
	}
	terms := f.terms()
	terms.Canary = canary
	outcome, err := edit(api.Edit{Reason: f.Reason, DryRun: f.DryRun, Terms: terms, Override: f.Override})
	printFindings("", outcome.Findings)
	printFindings("warning: ", outcome.Warnings)
	err = show(f.OutputFlag, outcome, client.OutcomeText, err)
	if err == nil && outcome.NeedsAdmin {
		return errors.New("only an admin of the app can publish this")
	}
	if err != nil || f.Wait <= 0 || f.DryRun {
		return waitsIf(outcome.Waits(), err)
	}
	if outcome.Plan != nil {
		if outcome.Version, err = awaitPlan(ctx, console, outcome.Plan.ID, f.Wait); err != nil {
			return err
		}
	}
	delivery, err := console.Await(ctx, app, outcome.Version, f.Wait, f.AllowLost)
	if err == nil && len(delivery.Failures) > 0 { // it has the release, and cannot enforce its canary
		return errors.New(client.DeliveryText(delivery))
	}
	if err == nil {
		fmt.Fprintln(os.Stderr, client.AwaitedText(delivery))
	}
	return err
}

type getCommand struct {
	AppFlags
	Release int64  `placeholder:"N" help:"Print this version, not the live one."`
	Output  string `short:"o" default:"yaml" enum:"yaml,json" help:"Print yaml or json."`
}

func (c *getCommand) Run(ctx context.Context, console *client.Client) error {
	release, err := console.Rules(ctx, c.App, c.Release)
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "version %d\n", release.Version)
	if c.Output == "yaml" {
		fmt.Print(release.Identities.Note(c.App, release.Set))
	}
	return printRuleFile(release.Set, c.Output)
}

type diffCommand struct {
	AppFlags
	OutputFlag
	From     *int64 `placeholder:"N" help:"Compare releases, starting from this version."`
	To       int64  `placeholder:"N" help:"With --from: up to this version, not the live one."`
	ExitCode bool   `help:"Exit with 2 if anything differs."`
	File     string `arg:"" optional:"" help:"A rule file to compare the live release with; - is standard input."`
}

func (c *diffCommand) Run(ctx context.Context, console *client.Client, k *kong.Context) error {
	changes, err := c.changes(ctx, console)
	if err = show(c.OutputFlag, changes, client.ChangesText, err); err == nil && c.ExitCode && len(changes) > 0 {
		k.Exit(2)
	}
	return err
}

func (c *diffCommand) changes(ctx context.Context, console *client.Client) ([]rules.Change, error) {
	if c.From != nil && c.File == "" {
		return console.Diff(ctx, c.App, *c.From, c.To)
	}
	if c.From != nil || c.To != 0 || c.File == "" {
		return nil, errors.New("give either a rule file, or --from N and perhaps --to N")
	}
	set, err := parseRuleFile(ctx, c.File)
	if err != nil {
		return nil, err
	}
	how := api.Apply{KeepTemporary: true, FromFile: true, Overwrite: true}
	outcome, err := console.Apply(ctx, c.App, set, false, how, api.Edit{DryRun: true})
	printFindings("warning: ", outcome.Warnings)
	return outcome.Changes, err
}

type applyCommand struct {
	AppFlags
	EditFlags
	Base               *int64 `xor:"base" placeholder:"N" help:"The version that the file was made from. Others' later changes are kept, and a clash is refused."`
	Merge              bool   `xor:"base" help:"Add or replace the file's rules by name, and keep all others."`
	Overwrite          bool   `xor:"base" help:"Also undo what was changed outside the file since the last apply."`
	OverwriteTemporary bool   `help:"Also put back what temporary changes and plans have set. With --base or --merge, the file's values always hold."`
	File               string `arg:"" help:"A rule file in YAML or JSON, or a file of --type; - is standard input."`

	Type    string `group:"Importing" placeholder:"TYPE" help:"Convert the file as sluice import does, and merge it. A type of that command, or archive for a Nacos export."`
	Desc    string `group:"Importing" placeholder:"TEXT" help:"Serves each rule that has no desc."`
	Literal bool   `group:"Importing" help:"As for sluice import."`
	Key     string `group:"Importing" placeholder:"KEY" help:"As for sluice import."`
	FromApp string `group:"Importing" placeholder:"NAME" help:"The app to take from an archive that has several."`
	SpringFlags
}

func (c *applyCommand) Run(ctx context.Context, console *client.Client) error {
	return c.publish(ctx, console, c.App, func(e api.Edit) (api.Outcome, error) {
		e.Base = c.Base
		if c.Type != "" {
			return c.importFile(ctx, console, e)
		}
		set, err := parseRuleFile(ctx, c.File)
		if err != nil {
			return api.Outcome{}, err
		}
		how := api.Apply{KeepTemporary: !c.OverwriteTemporary && !c.Merge && c.Base == nil, FromFile: !c.Merge, Overwrite: c.Overwrite}
		return console.Apply(ctx, c.App, set, c.Merge, how, e)
	})
}

func (c *applyCommand) importFile(ctx context.Context, console *client.Client, e api.Edit) (_ api.Outcome, err error) {
	file := api.Import{Type: c.Type, Desc: c.Desc, Literal: c.Literal, Key: rules.Key(c.Key), FromApp: c.FromApp, Spring: c.options()}
	if strings.EqualFold(c.Type, "archive") {
		file.Type = ""
	}
	file.Bytes, err = readInput(ctx, c.File)
	if err != nil {
		return api.Outcome{}, err
	}
	outcome, err := console.Import(ctx, c.App, file, e)
	if client.RefusedWith(err, http.StatusUnprocessableEntity) {
		err = fmt.Errorf("%s:\n%w", c.File, err)
	}
	return outcome, err
}

type rollbackCommand struct {
	AppFlags
	EditFlags
	To   int64  `required:"" placeholder:"N" help:"The version to restore."`
	Rule string `placeholder:"NAME" help:"Restore this rule alone."`
}

func (c *rollbackCommand) Run(ctx context.Context, console *client.Client) error {
	return c.publish(ctx, console, c.App, func(e api.Edit) (api.Outcome, error) { return console.Rollback(ctx, c.App, c.To, c.Rule, e) })
}

// LimitFlag bounds a list.
type LimitFlag struct {
	Limit int `default:"50" placeholder:"N" help:"How many to show, newest first (default: ${default})."`
}

// Validate is called by kong.
func (f *LimitFlag) Validate() error {
	if f.Limit < 1 {
		return errors.New("--limit must be 1 or more")
	}
	return nil
}

type historyCommand struct {
	AppFlags
	OutputFlag
	LimitFlag
	Rule string `placeholder:"NAME" help:"Only releases that changed this rule."`
}

func (c *historyCommand) Run(ctx context.Context, console *client.Client) error {
	releases, err := console.History(ctx, c.App, c.Rule, c.Limit)
	return show(c.OutputFlag, releases, client.HistoryText, err)
}

type statusCommand struct {
	AppFlags
	OutputFlag
}

func (c *statusCommand) Run(ctx context.Context, console *client.Client) error {
	status, err := console.Status(ctx, c.App)
	return show(c.OutputFlag, status, client.StatusText, err)
}

// PeriodFlags bound a stretch of time.
type PeriodFlags struct {
	Since client.Moment `placeholder:"TIME" help:"From this time: RFC 3339, a date, or how long ago, such as 15m."`
	Until client.Moment `placeholder:"TIME" help:"Up to this time."`
}

type auditCommand struct {
	ClientFlags
	OutputFlag
	LimitFlag
	PeriodFlags
	App    string `placeholder:"NAME" help:"Only this app."`
	Rule   string `placeholder:"NAME" help:"Only changes to this rule."`
	Actor  string `placeholder:"NAME" help:"Only this person."`
	Export string `placeholder:"FORMAT" help:"Print every entry that matches, with all its changes, as csv or json."`
}

func (c *auditCommand) Run(ctx context.Context, console *client.Client) error {
	filter := record.AuditFilter{App: c.App, Rule: c.Rule, Actor: c.Actor, From: c.Since.Time, To: c.Until.Time, Limit: c.Limit}
	if c.Export != "" {
		return console.ExportAudit(ctx, filter, c.Export, os.Stdout)
	}
	entries, err := console.Audit(ctx, filter)
	return show(c.OutputFlag, entries, client.AuditText, err)
}

type trafficCommand struct {
	AppFlags
	OutputFlag
	PeriodFlags
	Step     time.Duration `placeholder:"DURATION" help:"The shortest step: 1s, 1m or 1h."`
	Resource string        `xor:"series" placeholder:"NAME" help:"Only this route, group or name from code."`
	Rule     string        `xor:"series" placeholder:"NAME" help:"Only what this rule saw."`
	Instance string        `xor:"series" placeholder:"ID" help:"Only this instance."`
}

func (c *trafficCommand) Run(ctx context.Context, console *client.Client) error {
	series := record.Series{Kind: record.ResourceSeries, Name: c.Resource}
	if c.Rule != "" {
		series = record.Series{Kind: record.RuleSeries, Name: c.Rule}
	} else if c.Instance != "" {
		series = record.Series{Kind: record.InstanceSeries, Name: c.Instance}
	}
	traffic, err := console.Traffic(ctx, c.App, series, c.Since.Time, c.Until.Time, c.Step)
	return show(c.OutputFlag, traffic, client.TrafficText, err)
}
