package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"

	"github.com/sluice-gateway/sluice/internal/api"
	"github.com/sluice-gateway/sluice/internal/api/client"
	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/rules/tiercsv"
)

type tiersCommands struct {
	List   listTiersCommand   `cmd:"" default:"withargs" help:"Show entries, how many keys each tier has, and which instances have the table."`
	Set    setTierCommand     `cmd:"" help:"Give a key a tier."`
	Remove removeTierCommand  `cmd:"" help:"Take a key's tier away, so that it gets each limit's plain threshold."`
	Import importTiersCommand `cmd:"" help:"Set the tiers in a CSV file with the columns key and tier, all or none."`
	Export exportTiersCommand `cmd:"" help:"Print the whole table as CSV."`
}

type listTiersCommand struct {
	AppFlags
	OutputFlag
	Key   string `placeholder:"KEY" help:"Only this key."`
	Tier  string `placeholder:"NAME" help:"Only keys of this tier."`
	Limit int64  `default:"50" placeholder:"N" help:"How many entries to show (default: ${default})."`
}

func (c *listTiersCommand) Run(ctx context.Context, console *client.Client) error {
	page, err := console.Tiers(ctx, api.TiersParams{OfApp: api.OfApp{App: c.App}, Key: c.Key, Tier: c.Tier, Limit: c.Limit})
	return show(c.OutputFlag, page, client.TiersText, err)
}

// TierFlags go with every change of a tier table.
type TierFlags struct {
	AppFlags
	OutputFlag
	Reason string `short:"m" placeholder:"TEXT" help:"Why; it goes into the audit."`
	DryRun bool   `help:"Count the changes, and store nothing."`
	OverrideFlag
}

func (f TierFlags) report(outcome record.TierOutcome, err error) error {
	return waitsIf(outcome.Waits(), show(f.OutputFlag, outcome, client.TierOutcomeText, err))
}

func (f TierFlags) set(ctx context.Context, console *client.Client, key, tier string) error {
	edits := api.TierEdits{Entries: []tiercsv.Row{{Key: key, Tier: tier}}, Reason: f.Reason, DryRun: f.DryRun, Override: f.Override}
	return f.report(console.SetTiers(ctx, f.App, edits))
}

type removeTierCommand struct {
	TierFlags
	Key string `arg:"" help:"A value of the limit's key, or sha256: and its hash."`
}

func (c *removeTierCommand) Run(ctx context.Context, console *client.Client) error {
	return c.set(ctx, console, c.Key, "")
}

type setTierCommand struct {
	TierFlags
	Key  string `arg:"" help:"A value of the limit's key, or sha256: and its hash."`
	Tier string `arg:"" help:"One of the tiers of a limit."`
}

func (c *setTierCommand) Run(ctx context.Context, console *client.Client) error {
	if c.Tier == "" {
		return errors.New("the tier is empty; to take a key's tier away, use sluice tiers remove")
	}
	return c.set(ctx, console, c.Key, c.Tier)
}

type importTiersCommand struct {
	TierFlags
	Replace bool   `help:"Also remove every key that the file does not list."`
	File    string `arg:"" help:"The file; - is standard input. An empty tier removes its key."`
}

func (c *importTiersCommand) Run(ctx context.Context, console *client.Client) error {
	file, err := readInputUpTo(ctx, c.File, tiercsv.MaxSize)
	if err != nil {
		return err
	}
	params := api.TierImport{OfApp: api.OfApp{App: c.App}, Reason: c.Reason, Replace: c.Replace, DryRun: c.DryRun, Override: c.Override}
	outcome, err := console.ImportTiers(ctx, params, file)
	if client.RefusedWith(err, http.StatusUnprocessableEntity) {
		return fmt.Errorf("%s:\n%w", c.File, err)
	}
	return c.report(outcome, err)
}

type exportTiersCommand struct{ AppFlags }

func (c *exportTiersCommand) Run(ctx context.Context, console *client.Client) error {
	return console.ExportTiers(ctx, c.App, os.Stdout)
}
