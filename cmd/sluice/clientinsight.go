package main

import (
	"context"

	"github.com/sluice-gateway/sluice/internal/api"
	"github.com/sluice-gateway/sluice/internal/api/client"
	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// InsightCommands find out who is behind some traffic, and why it was refused.
type InsightCommands struct {
	TopKeys  topKeysCommand  `cmd:"" help:"Show the busiest keys of a limit, over the last minute by default."`
	Key      keyCommand      `cmd:"" help:"Give one key of a limit its own threshold, block it, or lift its block."`
	Refusals refusalsCommand `cmd:"" help:"Show recent refusals, each with its rule, release and author."`
	Explain  explainCommand  `cmd:"" help:"Show the route, groups and rules that a request would meet."`
}

type topKeysCommand struct {
	AppFlags
	OutputFlag
	PeriodFlags
	Rule  string `required:"" placeholder:"NAME" help:"A limit that has a key."`
	Limit int    `default:"20" placeholder:"N" help:"How many to show (default: ${default})."`
}

func (c *topKeysCommand) Run(ctx context.Context, console *client.Client) error {
	top, err := console.TopKeys(ctx, c.App, c.Rule, c.Since.Time, c.Until.Time, c.Limit)
	return show(c.OutputFlag, top, client.TopKeysText, err)
}

type keyCommand struct {
	AppFlags
	EditFlags
	Rule      string   `required:"" placeholder:"NAME" help:"A limit that has a key."`
	Threshold *float64 `xor:"treatment" required:"" placeholder:"N" help:"Give the key this threshold."`
	Block     bool     `xor:"treatment" required:"" help:"Deny the key on the limit's resource."`
	Unblock   bool     `xor:"treatment" required:"" help:"Take the key out of the lists that deny it."`
	Missing   bool     `help:"With --block or --unblock: the value is a client's address, which top-keys marks with (no key)."`
	Value     string   `arg:"" help:"The key, as top-keys shows it."`
}

func (c *keyCommand) Run(ctx context.Context, console *client.Client) error {
	treatment := api.Treatment{
		Rule: c.Rule, KeyID: wire.KeyID{Key: c.Value, Missing: c.Missing}, Threshold: c.Threshold, Block: c.Block, Unblock: c.Unblock,
	}
	return c.publish(ctx, console, c.App, func(e api.Edit) (api.Outcome, error) { return console.TreatKey(ctx, c.App, treatment, e) })
}

type refusalsCommand struct {
	AppFlags
	OutputFlag
	LimitFlag
	PeriodFlags
	Rule   string `placeholder:"NAME" help:"Only those by this rule."`
	Search string `arg:"" optional:"" help:"A request ID, a key or a client's address."`
}

func (c *refusalsCommand) Run(ctx context.Context, console *client.Client) error {
	filter := record.RefusalFilter{Search: c.Search, Rule: c.Rule, From: c.Since.Time, To: c.Until.Time, Limit: c.Limit}
	found, err := console.Refusals(ctx, c.App, filter)
	return show(c.OutputFlag, found, client.RefusalsText, err)
}

type explainCommand struct {
	AppFlags
	OutputFlag
	Method   string   `short:"X" placeholder:"GET" help:"The request's method."`
	Header   []string `short:"H" sep:"none" placeholder:"'NAME: VALUE'" help:"A header; repeat it for more."`
	Body     string   `placeholder:"TEXT" help:"The request's body: JSON or a form."`
	Client   string   `placeholder:"IP" help:"The client's address."`
	Resource string   `placeholder:"NAME" help:"For a call in a service: its name in code."`
	Arg      []string `sep:"none" placeholder:"VALUE" help:"An argument of that call; repeat it for more."`
	Chain    string   `placeholder:"NAME" help:"The call that it is within."`
	Draft    string   `placeholder:"FILE" help:"Try this rule file, not the live release; - is standard input."`
	URL      string   `arg:"" optional:"" help:"A path and query, or a whole URL."`
}

func (c *explainCommand) Run(ctx context.Context, console *client.Client) (err error) {
	var draft *rules.Set
	if c.Draft != "" {
		if draft, err = parseRuleFile(ctx, c.Draft); err != nil {
			return err
		}
	}
	probe := record.Probe{Method: c.Method, URL: c.URL, Client: c.Client, Resource: c.Resource, Args: c.Arg, Chain: c.Chain}
	probe.Body = c.Body
	probe.SetHeaders(c.Header)
	x, err := console.Explain(ctx, c.App, probe, draft)
	return show(c.OutputFlag, x, client.ExplanationText, err)
}
