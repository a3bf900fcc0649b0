package main

import (
	"context"

	"github.com/sluice-gateway/sluice/internal/api/client"
	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// AlertCommands show what needs attention, and set up who is told.
type AlertCommands struct {
	Overview overviewCommand  `cmd:"" help:"Show what is refusing, failing or firing now."`
	Alerts   alertsCommands   `cmd:"" help:"List, set, silence and delete alerts."`
	Channels channelsCommands `cmd:"" help:"List, set, test and delete the channels that alerts go to."`
}

type overviewCommand struct {
	ClientFlags
	OutputFlag
}

func (c *overviewCommand) Run(ctx context.Context, console *client.Client) error {
	overview, err := console.Overview(ctx)
	return show(c.OutputFlag, overview, client.OverviewText, err)
}

type alertsCommands struct {
	ClientFlags
	List      listAlertsCommand     `cmd:"" default:"withargs" help:"List alerts."`
	Set       setAlertCommand       `cmd:"" help:"Add an alert, or change one. What is not given stays."`
	Silence   silenceAlertCommand   `cmd:"" help:"Keep an alert from telling its channels, for a time."`
	Unsilence unsilenceAlertCommand `cmd:"" help:"End an alert's silence now."`
	Delete    deleteAlertCommand    `cmd:"" help:"Delete an alert."`
}

type listAlertsCommand struct{ OutputFlag }

func (c *listAlertsCommand) Run(ctx context.Context, console *client.Client) error {
	alerts, err := console.Alerts(ctx)
	return show(c.OutputFlag, alerts, client.AlertsText, err)
}

// AlertFlags name one alert.
type AlertFlags struct {
	Name string `arg:"" help:"The alert."`
	App  string `placeholder:"NAME" help:"Its app. Without one, it watches each app."`
}

type setAlertCommand struct {
	AlertFlags
	Condition   record.Condition `placeholder:"WHAT" help:"block-count, block-ratio, error-ratio, latency, breaker-open, degraded, no-instance, instance-lost, instance-lagging, delivery-failing, drift, redis-differs, token-refused or token-expiring."`
	Threshold   *float64         `placeholder:"N" help:"Fire above this count of refusals, this ratio (0.05 is 5%), or this p99 latency in ms."`
	Window      *rules.Duration  `placeholder:"DURATION" help:"Over which requests are counted; 1m at first."`
	MinRequests *int64           `placeholder:"N" help:"The fewest requests to take a ratio or latency of; 20 at first."`
	Resource    *string          `placeholder:"NAME" help:"Only this route, group or name from code; empty for all."`
	Rule        *string          `placeholder:"NAME" help:"Only this rule; empty for all."`
	For         *rules.Duration  `placeholder:"DURATION" help:"Fire only once the condition has held this long."`
	Channel     []string         `placeholder:"NAME" help:"Where to send it, in place of its channels so far."`
	Disabled    *bool            `negatable:"" help:"Keep the alert, but do not let it fire."`
	Replace     bool             `help:"Put back to its default whatever is not given."`
}

func (c *setAlertCommand) Run(ctx context.Context, console *client.Client) error {
	a, err := console.AlertNamed(ctx, c.App, c.Name)
	if err != nil {
		return err
	}
	if err := console.SaveAlert(ctx, c.laidOver(a)); err != nil {
		return err
	}
	// What stayed may be someone else's doing, so it is shown.
	a, err = console.AlertNamed(ctx, c.App, c.Name)
	return show(OutputFlag{}, []record.Alert{a}, client.AlertsText, err)
}

// laidOver returns a with what the flags give.
func (c *setAlertCommand) laidOver(a record.Alert) record.Alert {
	if c.Replace {
		a = record.Alert{ID: a.ID, Revision: a.Revision, App: a.App, Name: a.Name}
	}
	if c.Condition != "" && c.Condition != a.Condition { // these have another meaning, or none, under another condition
		a.Condition, a.Threshold, a.Window, a.MinRequests = c.Condition, 0, 0, 0
	}
	if len(c.Channel) > 0 {
		a.Channels = c.Channel
	}
	setIfGiven(&a.Threshold, c.Threshold)
	setIfGiven(&a.Window, c.Window)
	setIfGiven(&a.MinRequests, c.MinRequests)
	setIfGiven(&a.Resource, c.Resource)
	setIfGiven(&a.Rule, c.Rule)
	setIfGiven(&a.For, c.For)
	setIfGiven(&a.Disabled, c.Disabled)
	return a
}

func setIfGiven[T any](field, flag *T) {
	if flag != nil {
		*field = *flag
	}
}

type silenceAlertCommand struct {
	AlertFlags
	For    rules.Duration `required:"" placeholder:"DURATION" help:"For how long; a week at most."`
	Reason string         `placeholder:"TEXT" help:"Why, for the audit."`
}

func (c *silenceAlertCommand) Run(ctx context.Context, console *client.Client) error {
	return printLine(console.SilenceAlert(ctx, c.App, c.Name, record.SilenceRequest{For: c.For, Reason: c.Reason}))
}

type unsilenceAlertCommand struct{ AlertFlags }

func (c *unsilenceAlertCommand) Run(ctx context.Context, console *client.Client) error {
	return console.UnsilenceAlert(ctx, c.App, c.Name)
}

type deleteAlertCommand struct{ AlertFlags }

func (c *deleteAlertCommand) Run(ctx context.Context, console *client.Client) error {
	return console.DeleteAlert(ctx, c.App, c.Name)
}

type channelsCommands struct {
	ClientFlags
	List   listChannelsCommand  `cmd:"" default:"withargs" help:"List channels, without their URLs."`
	Set    setChannelCommand    `cmd:"" help:"Add a channel, or change one. What is not given stays."`
	Test   testChannelCommand   `cmd:"" help:"Send a test message, and fail unless it is taken."`
	Delete deleteChannelCommand `cmd:"" help:"Delete a channel that no alert sends to."`
}

type listChannelsCommand struct{ OutputFlag }

func (c *listChannelsCommand) Run(ctx context.Context, console *client.Client) error {
	channels, err := console.Channels(ctx)
	return show(c.OutputFlag, channels, client.ChannelsText, err)
}

type setChannelCommand struct {
	Name          string             `arg:"" help:"The channel."`
	Kind          record.ChannelKind `placeholder:"KIND" help:"webhook, slack, dingtalk, feishu, wecom or alertmanager."`
	Language      string             `placeholder:"LANG" help:"Of its messages: en or zh."`
	ChannelURL    string             `name:"channel-url" placeholder:"URL" help:"Where to post. Prefer the variable, as others can read a command line."`
	ChannelSecret *string            `placeholder:"TEXT" help:"What to sign with, or an Alertmanager's bearer token; empty for none. Prefer the variable."`
}

func (c *setChannelCommand) Run(ctx context.Context, console *client.Client) error {
	edit := record.ChannelEdit{Name: c.Name, Kind: c.Kind, Language: c.Language, URL: c.ChannelURL, Secret: c.ChannelSecret}
	return console.SetChannel(ctx, edit)
}

type testChannelCommand struct {
	Name string `arg:"" help:"The channel."`
}

func (c *testChannelCommand) Run(ctx context.Context, console *client.Client) error {
	return printLine("sent", console.TestChannel(ctx, c.Name))
}

type deleteChannelCommand testChannelCommand

func (c *deleteChannelCommand) Run(ctx context.Context, console *client.Client) error {
	return console.DeleteChannel(ctx, c.Name)
}
