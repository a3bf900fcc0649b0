package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/sluice-gateway/sluice/internal/api"
	"github.com/sluice-gateway/sluice/internal/api/client"
	"github.com/sluice-gateway/sluice/internal/api/record"
)

// CanaryFlags send a change to some instances first.
type CanaryFlags struct {
	Canary  *client.Canary `placeholder:"zone=a|10%|1" help:"Send it only to the instances with these labels, or to this share or number of them."`
	ThenAll bool           `help:"Send the canary to all if its guard finds it good."`
}

func (f CanaryFlags) canary() (*record.Canary, error) {
	if f.Canary == nil && f.ThenAll {
		return nil, errors.New("--then-all needs --canary")
	}
	if f.Canary != nil {
		f.Canary.ThenAll = f.ThenAll
	}
	return (*record.Canary)(f.Canary), nil
}

type promoteCommand struct {
	AppFlags
	EditFlags
	From     string   `required:"" placeholder:"APP" help:"The app to take the rules from."`
	Rule     string   `placeholder:"NAME" help:"Carry this rule alone."`
	Upstream []string `placeholder:"ROUTE=URL" sep:"none" help:"Where a route that the app lacks is to send traffic. Repeat it for more."`
}

func (c *promoteCommand) Run(ctx context.Context, console *client.Client) error {
	upstreams := map[string][]string{}
	for _, pair := range c.Upstream {
		route, address, ok := strings.Cut(pair, "=")
		if !ok {
			return fmt.Errorf("--upstream: write ROUTE=URL, such as orders=http://10.0.0.5:8080, not %q", pair)
		}
		upstreams[route] = append(upstreams[route], address)
	}
	return c.publish(ctx, console, c.App, func(e api.Edit) (api.Outcome, error) {
		outcome, err := console.Promote(ctx, c.App, api.PromoteEdit{Edit: e, From: c.From, Rule: c.Rule, Upstreams: upstreams})
		if err != nil && strings.Contains(err.Error(), "give it an upstream") {
			err = fmt.Errorf("%w\nnothing was published; add --upstream ROUTE=URL", err)
		}
		return outcome, err
	})
}
