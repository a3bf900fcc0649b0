package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/agent"
	"github.com/sluice-gateway/sluice/internal/agent/tokenserver"
	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

type tokenServerCommand struct {
	Listen string   `default:"127.0.0.1:18730" placeholder:"ADDR" help:"Address to serve on (default: ${default}). The protocol has no authentication."`
	App    []string `default:"default" placeholder:"NAME" help:"Apps whose cluster limits to serve (default: ${default})."`
	Token  []string `placeholder:"TOKEN" help:"Each app's token from the console, in the same order."`
	Rules  []string `placeholder:"FILE" help:"Each app's rule file to watch in place of releases, in the same order."`

	InstanceFlags
	ClientTimeout  *time.Duration `placeholder:"D" help:"The clients' requestTimeout (default: 100ms with --console, which sets that, or else 20ms). A request waits up to half as long for Redis or the console."`
	MaxConnections uint32         `placeholder:"N" help:"Most client connections; more are closed. Default: 10000, or what the limit on open files leaves."`
}

func (c *tokenServerCommand) Run(ctx context.Context) error {
	if err := c.check(); err != nil {
		return err
	}
	server := tokenserver.New(tokenserver.Options{ClientTimeout: c.clientTimeout(), MaxConnections: int(c.MaxConnections)})
	apps := make([]agent.Config, len(c.App))
	for i, name := range c.App {
		e := engine.New()
		apps[i] = agent.Config{
			App: name, Kind: agent.TokenServer, Engine: e,
			Enforce: func(set *rules.Set) error { return server.Apply(name, e, set) },
		}
		if len(c.Token) > 0 {
			apps[i].Token = c.Token[i]
		}
		if len(c.Rules) > 0 {
			apps[i].RuleFile = c.Rules[i]
		}
	}
	in, err := c.open(c.Listen, func(in *instance) error {
		in.serve = server.Serve
		return in.join(apps...)
	})
	if err != nil {
		return err
	}
	slog.Info("token server listening", "address", in.Addr(), "apps", strings.Join(c.App, ","))
	return in.run(ctx)
}

func (c *tokenServerCommand) clientTimeout() time.Duration {
	switch {
	case c.ClientTimeout != nil:
		return *c.ClientTimeout
	case c.Console != "":
		return wire.JavaTimeout
	}
	return 20 * time.Millisecond // Sentinel's default
}

func (c *tokenServerCommand) check() error {
	for i := range c.App {
		if c.App[i] = strings.TrimSpace(c.App[i]); slices.Contains(c.App[:i], c.App[i]) {
			return fmt.Errorf("--app names %q twice", c.App[i])
		}
	}
	switch {
	case len(c.App) == 0:
		return errors.New("--app names no app")
	case len(c.Token) > 0 && len(c.Token) != len(c.App):
		return fmt.Errorf("give one --token for each --app, in the same order: got %d for %d", len(c.Token), len(c.App))
	case len(c.Rules) > 0 && len(c.Rules) != len(c.App):
		return fmt.Errorf("give one --rules file for each --app, in the same order: got %d for %d", len(c.Rules), len(c.App))
	case c.clientTimeout() < time.Millisecond:
		return errors.New("--client-timeout must be at least 1ms")
	}
	return nil
}
