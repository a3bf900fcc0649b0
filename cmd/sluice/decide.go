package main

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/agent"
	"github.com/sluice-gateway/sluice/internal/agent/decide"
	"github.com/sluice-gateway/sluice/internal/engine"
)

type deciderCommand struct {
	Listen string `default:"127.0.0.1:8081" placeholder:"ADDR" help:"Address to serve on (default: ${default})."`
	ServedApp

	CallerToken   string        `placeholder:"SECRET" help:"What each caller must show, in X-Sluice-Token, ?token= or as a bearer."`
	TicketTimeout time.Duration `default:"1m" help:"Time for /done to follow /check. The call then counts as abandoned."`
	MaxTickets    int           `default:"100000" help:"Most tickets out at once; /check answers 503 past it."`
	EnvoyHeaders  bool          `help:"Have Envoy add RateLimit-Limit, -Remaining, -Reset and Retry-After to its answers."`

	InstanceFlags
	ProxyFlags
}

func (c *deciderCommand) Run(ctx context.Context) error {
	switch {
	case c.TicketTimeout < time.Millisecond:
		return errors.New("--ticket-timeout must be at least 1ms")
	case c.MaxTickets < 1:
		return errors.New("--max-tickets must be at least 1")
	}
	in, err := c.open(c.Listen, c.equip)
	if err != nil {
		return err
	}
	return in.run(ctx)
}

func (c *deciderCommand) equip(in *instance) error {
	options, closeLog, err := c.options()
	if err != nil {
		return err
	}
	in.cleanups = append(in.cleanups, closeLog)
	options.Engine = engine.New()
	token := strings.TrimSpace(c.CallerToken)
	server, err := decide.New(decide.Options{
		Options: options, Token: token, TicketTimeout: c.TicketTimeout, MaxTickets: c.MaxTickets, EnvoyHeaders: c.EnvoyHeaders,
	})
	if err != nil {
		return err
	}
	in.serve = server.Serve
	in.retire = server.Retire
	err = c.enlist(in, agent.Config{Kind: agent.Decide, Engine: options.Engine, Enforce: server.Apply, States: server.States})
	if err == nil && token == "" && !in.isOnLoopback() {
		slog.Warn("whoever reaches this port can spend anyone's limits; set --caller-token")
	}
	return err
}
