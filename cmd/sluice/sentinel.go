package main

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"strings"

	"github.com/sluice-gateway/sluice/internal/api"
	"github.com/sluice-gateway/sluice/internal/api/client"
	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/traffic/poller"
	"github.com/sluice-gateway/sluice/internal/request"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/sentinel"
)

// SentinelFlags say which Java instances a console deals with.
type SentinelFlags struct {
	SentinelNetworks  []string `default:"127.0.0.0/8,::1" placeholder:"CIDRS" help:"Where Sentinel heartbeats, which carry no credentials, may come from (default: loopback)."`
	SentinelCallbacks []string `placeholder:"CIDRS" help:"Addresses that a heartbeat may name as its own though it comes from another, as behind NAT."`
}

func (f SentinelFlags) networks() (n poller.Networks, err error) {
	if n.Senders, err = parseNetworks("--sentinel-networks", f.SentinelNetworks); err == nil {
		n.Callbacks, err = parseNetworks("--sentinel-callbacks", f.SentinelCallbacks)
	}
	return n, err
}

func parseNetworks(flag string, entries []string) (ranges []netip.Prefix, err error) {
	for _, entry := range entries {
		parsed, err := request.ParseProxies([]string{entry})
		if err != nil {
			return nil, fmt.Errorf("%s: %q is neither an IP address nor a range such as 10.0.0.0/8", flag, entry)
		}
		ranges = append(ranges, parsed...)
	}
	return ranges, nil
}

type sentinelCommands struct {
	AppFlags
	Status    sentinelStatusCommand `cmd:"" default:"withargs" help:"Show the data IDs, where Sentinel is coarser, and each edit made in Nacos."`
	Bind      bindCommand           `cmd:"" help:"Adopt what the app's data IDs hold, and publish there from now on. What is not given stays."`
	Unbind    unbindCommand         `cmd:"" help:"Stop publishing for Sentinel. The data IDs keep what they hold."`
	Import    importNacosCommand    `cmd:"" help:"Lay what one data ID holds over the app's rules, without binding to it."`
	Adopt     adoptCommand          `cmd:"" help:"Publish an edit made in Nacos as a release."`
	Overwrite overwriteCommand      `cmd:"" help:"Publish the live release over an edit made in Nacos."`
}

type sentinelStatusCommand struct{ OutputFlag }

func (c *sentinelStatusCommand) Run(ctx context.Context, console *client.Client, of *sentinelCommands) error {
	status, err := console.Sentinel(ctx, of.App)
	return show(c.OutputFlag, status, client.SentinelText, err)
}

// AdoptFlags go with rules that already run from Nacos.
type AdoptFlags struct {
	EditFlags
	Desc  string `placeholder:"TEXT" help:"Serves each rule that has no desc."`
	Meant bool   `help:"Where a rule runs otherwise than it reads, take what was meant, not what runs today."`
	Key   string `placeholder:"KEY" help:"What a hot parameter stands for."`
}

// adopt also says whether the step beyond the rules was taken, which a request for approval does not do.
func (f AdoptFlags) adopt(
	ctx context.Context, console *client.Client, app, done string, edit func(api.Adoption, api.Edit) (api.Outcome, error),
) error {
	return f.publish(ctx, console, app, func(e api.Edit) (api.Outcome, error) {
		outcome, err := edit(api.Adoption{Desc: f.Desc, Meant: f.Meant, Key: rules.Key(f.Key)}, e)
		if err == nil && outcome.Waits() {
			fmt.Fprintf(os.Stderr, "not yet %s: run this again once the rules are approved\n", done)
		} else if err == nil && !f.DryRun {
			fmt.Fprintln(os.Stderr, done)
		}
		return outcome, err
	})
}

type bindCommand struct {
	AdoptFlags
	Gateway     *bool                    `negatable:"" help:"The app is a Spring Cloud Gateway."`
	Group       string                   `placeholder:"NAME" help:"The Nacos group. The default is the console's."`
	DataID      map[sentinel.Type]string `name:"data-id" mapsep:"," placeholder:"TYPE=ID" help:"The data ID of a rule type. The default is APP-TYPE-rules."`
	TokenServer *string                  `placeholder:"ADDR" help:"Point the instances at this token server; empty leaves them as they are."`
}

func (c *bindCommand) Run(ctx context.Context, console *client.Client, of *sentinelCommands) error {
	return c.adopt(ctx, console, of.App, "bound to Sentinel", func(a api.Adoption, e api.Edit) (api.Outcome, error) {
		return console.Bind(ctx, of.App, c.change, a, e)
	})
}

func (c *bindCommand) change(b *record.Binding) {
	if c.Gateway != nil {
		b.Gateway = *c.Gateway
	}
	if !b.Gateway {
		delete(b.DataIDs, sentinel.GatewayFlow)
		delete(b.DataIDs, sentinel.GatewayGroup)
	}
	for typ, dataID := range c.DataID {
		b.DataIDs[sentinel.Type(strings.ToLower(string(typ)))] = dataID
	}
	if c.Group != "" {
		b.Group = c.Group
	}
	if c.TokenServer != nil {
		b.TokenServer = *c.TokenServer
	}
}

type unbindCommand struct {
	Reason string `short:"m" required:"" placeholder:"TEXT" help:"Why; it goes into the audit."`
}

func (c *unbindCommand) Run(ctx context.Context, console *client.Client, of *sentinelCommands) error {
	return console.Unbind(ctx, of.App, c.Reason)
}

type importNacosCommand struct {
	EditFlags
	Type    string `placeholder:"TYPE" help:"As for sluice import. The default is what the data ID's name says."`
	Group   string `placeholder:"NAME" help:"The Nacos group. The default is the console's."`
	Desc    string `placeholder:"TEXT" help:"Serves each rule that has no desc."`
	Literal bool   `help:"Where a rule runs otherwise than it reads, take what runs today."`
	Key     string `placeholder:"KEY" help:"What a hot parameter or a KeyResolver bean stands for."`
	DataID  string `arg:"" name:"data-id" help:"The data ID."`
	SpringFlags
}

func (c *importNacosCommand) Run(ctx context.Context, console *client.Client, of *sentinelCommands) error {
	source := api.Import{
		Type: c.Type, DataID: c.DataID, Group: c.Group, Desc: c.Desc, Literal: c.Literal, Key: rules.Key(c.Key), Spring: c.options(),
	}
	return c.publish(ctx, console, of.App, func(e api.Edit) (api.Outcome, error) { return console.Import(ctx, of.App, source, e) })
}

type adoptCommand struct {
	AdoptFlags
	Base *int64 `placeholder:"N" help:"Prefer the edit to what releases up to this version changed in the same rules."`
	ID   string `arg:"" help:"The edit's ID, from the status."`
}

func (c *adoptCommand) Run(ctx context.Context, console *client.Client, of *sentinelCommands) error {
	return c.adopt(ctx, console, of.App, "adopted", func(a api.Adoption, e api.Edit) (api.Outcome, error) {
		e.Base = c.Base
		return console.AdoptDrift(ctx, of.App, c.ID, a, e)
	})
}

type overwriteCommand struct {
	Reason string `short:"m" required:"" placeholder:"TEXT" help:"Why; it goes into the audit."`
	ID     string `arg:"" help:"The edit's ID, from the status."`
}

func (c *overwriteCommand) Run(ctx context.Context, console *client.Client, of *sentinelCommands) error {
	return console.OverwriteDrift(ctx, of.App, c.ID, c.Reason)
}

type resourcesCommand struct {
	AppFlags
	OutputFlag
}

func (c *resourcesCommand) Run(ctx context.Context, console *client.Client) error {
	resources, err := console.Resources(ctx, c.App)
	return show(c.OutputFlag, resources, client.ResourcesText, err)
}
