package main

import (
	"context"
	"fmt"
	"os"

	"github.com/sluice-gateway/sluice/internal/api"
	"github.com/sluice-gateway/sluice/internal/api/client"
	"github.com/sluice-gateway/sluice/internal/api/record"
)

type usageCommands struct {
	Show   showUsageCommand   `cmd:"" default:"withargs" help:"Show a key's tier, its use of each limit, its bans and its last refusals."`
	Reset  resetUsageCommand  `cmd:"" help:"Empty a key's count and lift its ban, under a quota or a limit that bans."`
	Export exportUsageCommand `cmd:"" help:"Print what every key has used of the quotas, as CSV."`
}

// UsageKeyFlags name one key of an app.
type UsageKeyFlags struct {
	AppFlags
	Key string `arg:"" optional:"" help:"A value of a limit's key, or sha256: and its hash. Leave it out for quotas that have no key."`
}

type showUsageCommand struct {
	UsageKeyFlags
	OutputFlag
}

func (c *showUsageCommand) Run(ctx context.Context, console *client.Client) error {
	usage, err := console.KeyUsage(ctx, c.App, c.Key)
	return show(c.OutputFlag, usage, client.KeyUsageText, err)
}

type resetUsageCommand struct {
	UsageKeyFlags
	Rule   string `required:"" placeholder:"NAME" help:"The limit."`
	Reason string `short:"m" placeholder:"TEXT" help:"Why; it goes into the audit."`
}

func (c *resetUsageCommand) Run(ctx context.Context, console *client.Client) error {
	err := console.ResetUsage(ctx, c.App, record.UsageReset{Rule: c.Rule, Key: c.Key, Reason: c.Reason})
	if err != nil {
		return err
	}
	_, err = fmt.Println("reset; connected instances follow within 2 s")
	return err
}

type exportUsageCommand struct {
	AppFlags
	Rule string `placeholder:"NAME" help:"Only this quota."`
}

func (c *exportUsageCommand) Run(ctx context.Context, console *client.Client) error {
	return console.ExportUsage(ctx, api.UsageExport{App: c.App, Rule: c.Rule}, os.Stdout)
}
