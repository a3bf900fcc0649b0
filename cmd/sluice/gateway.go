package main

import (
	"context"
	"errors"
	"log/slog"

	"github.com/sluice-gateway/sluice/internal/agent"
	"github.com/sluice-gateway/sluice/internal/agent/gateway"
	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/nacos"
)

type gatewayCommand struct {
	Listen string `default:"127.0.0.1:8080" placeholder:"ADDR" help:"Address to serve on (default: ${default})."`
	ServedApp

	InstanceFlags
	Register          bool   `help:"List the gateway in Nacos, under its app's name, while it is ready."`
	Advertise         string `placeholder:"ADDR" help:"The host:port to list, if not that of --listen."`
	NacosServiceGroup string `placeholder:"DEFAULT_GROUP" help:"Nacos group of lb:// services, and of the gateway's own listing."`

	UpstreamCA string `placeholder:"FILE" help:"PEM authorities to trust for https upstreams, beside the system's."`
	ProxyFlags
}

func (c *gatewayCommand) Run(ctx context.Context) error {
	g, err := c.start()
	if err != nil {
		return err
	}
	spaceCollections()
	raiseStackAverage(ctx)
	return g.run(ctx)
}

// start returns a gateway that holds its ports, and is getting its rules. It must be run.
func (c *gatewayCommand) start() (*instance, error) {
	if c.Register && c.Nacos == "" {
		return nil, errors.New("--register needs --nacos")
	}
	return c.open(c.Listen, func(in *instance) error {
		options, closeLog, err := c.options()
		if err != nil {
			return err
		}
		in.cleanups = append(in.cleanups, closeLog)
		if options.Engine = engine.New(); in.nacos != nil {
			options.Resolver = resolver{in.nacos, c.NacosServiceGroup}
		}
		options.UpstreamCAFile = c.UpstreamCA
		proxy, err := gateway.New(options)
		if err != nil {
			return err
		}
		in.serve = proxy.Serve
		in.retire = proxy.Retire
		err = c.enlist(in, agent.Config{Kind: agent.Gateway, Engine: options.Engine, Enforce: proxy.Apply})
		if err != nil || !c.Register {
			return err
		}
		return in.agents[0].Register(in.nacos, c.NacosServiceGroup, c.Advertise)
	})
}

// resolver finds the instances of lb:// upstreams in Nacos.
type resolver struct {
	client *nacos.Client
	group  string
}

func (r resolver) WatchService(ctx context.Context, service string, update func(map[string]float64)) {
	err := r.client.WatchService(ctx, r.group, service, func(instances []nacos.Instance) {
		weights := make(map[string]float64, len(instances))
		for _, instance := range instances {
			weights[instance.URL()] = instance.Weight
		}
		update(weights)
	})
	if err != nil {
		slog.Error("cannot resolve an upstream", "service", service, "error", err)
	}
}
