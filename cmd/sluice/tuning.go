package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/sluice-gateway/sluice/internal/api/client"
	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// TuningCommands judge limits by recorded traffic.
type TuningCommands struct {
	Preview previewCommand `cmd:"" help:"Show what a rule file or a plan would have refused, by default in the last hour."`
	Advice  adviceCommand  `cmd:"" help:"Find the load at which latency or errors bend, and propose a limit."`
}

type previewCommand struct {
	AppFlags
	OutputFlag
	PeriodFlags
	Plan int64  `placeholder:"ID" help:"Preview what this plan would do to the app, and not a file."`
	File string `arg:"" optional:"" help:"A rule file to put in place of the live release; - is standard input."`
}

func (c *previewCommand) Run(ctx context.Context, console *client.Client) error {
	if (c.Plan == 0) == (c.File == "") {
		return errors.New("give either a rule file or --plan ID")
	}
	if c.Plan != 0 {
		forecast, err := console.PlanForecast(ctx, c.Plan, c.App, c.Since.Time, c.Until.Time)
		return show(c.OutputFlag, forecast, client.ForecastText, err)
	}
	set, err := parseRuleFile(ctx, c.File)
	if err != nil {
		return err
	}
	forecast, err := console.Forecast(ctx, c.App, set, c.Since.Time, c.Until.Time)
	return show(c.OutputFlag, forecast, client.ForecastText, err)
}

type adviceCommand struct {
	AppFlags
	OutputFlag
	PeriodFlags
	Resource string `placeholder:"NAME" help:"This route, group or name from code, or * for all traffic; by default the busiest few."`
}

func (c *adviceCommand) Run(ctx context.Context, console *client.Client) error {
	advice, err := console.Advice(ctx, c.App, c.Resource, c.Since.Time, c.Until.Time)
	return show(c.OutputFlag, advice, client.AdviceText, err)
}

type checkCommand struct {
	ClientFlags
	OutputFlag
	// No variable sets App, or a job that has one for its other commands could not check offline.
	App  string `env:"-" placeholder:"NAME" help:"Also check against this app's traffic, instances and services, as the console knows them."`
	File string `arg:"" optional:"" help:"A rule file in YAML or JSON; - is standard input. With --app, the live release by default."`
}

func (c *checkCommand) Run(ctx context.Context) error {
	set, lint, err := c.lint(ctx)
	printFindings("warning: ", lint.Findings)
	return show(c.OutputFlag, lint, func(record.Lint) string {
		return client.FunnelsText(lint.Funnels) + fmt.Sprintf("valid: %s, %s\n", counted(len(set.All()), "rule"), counted(len(lint.Findings), "warning"))
	}, err)
}

func (c *checkCommand) lint(ctx context.Context) (set *rules.Set, lint record.Lint, err error) {
	if c.File == "" && c.App == "" {
		return nil, lint, errors.New("give a rule file, or --app NAME for its live release")
	}
	if c.File != "" {
		if set, err = parseRuleFile(ctx, c.File); err != nil {
			return nil, lint, err
		}
		if err := wire.CheckSize(set); err != nil {
			return nil, lint, inFile(c.File, err)
		}
	}
	if c.App == "" {
		return set, record.Lint{Findings: append(rules.Problems{}, rules.Lint(set)...), Funnels: []record.Funnel{}}, nil
	}
	console, err := c.ProvideClient()
	if err != nil {
		return nil, lint, err
	}
	if set == nil {
		live, err := console.Rules(ctx, c.App, 0)
		if err != nil {
			return nil, lint, err
		}
		set = live.Set
	}
	lint, err = console.Lint(ctx, c.App, set)
	return set, lint, err
}
