package main

import (
	"log/slog"

	"github.com/sluice-gateway/sluice/internal/agent"
)

// ServedApp names the one app of a gateway or a decide.
type ServedApp struct {
	App   string `default:"default" placeholder:"NAME" help:"App whose rules to enforce (default: ${default})."`
	Token string `help:"The app's token, from the console."`
	Rules string `placeholder:"FILE" help:"Rule file to enforce and watch, in place of releases."`
}

// enlist starts the instance's agent.
func (f *ServedApp) enlist(in *instance, config agent.Config) error {
	config.App, config.Token, config.RuleFile = f.App, f.Token, f.Rules
	if err := in.join(config); err != nil {
		return err
	}
	slog.Info(config.Kind+" listening", "address", in.Addr(), "app", f.App)
	if why := in.agents[0].Ready(); why != nil {
		slog.Info("answering 503 until rules arrive", "why", why)
	}
	return nil
}
