package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"github.com/sluice-gateway/sluice/cmd/sluice/demo"
	"github.com/sluice-gateway/sluice/guard"
	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/console/store/privatepg"
	"github.com/sluice-gateway/sluice/internal/fault"
)

const defaultApp = "default"

type upCommand struct {
	Data          string `default:".sluice" type:"path" placeholder:"DIR" help:"Folder for the database and the gateway's last release (default: ${default})."`
	GatewayListen string `default:"127.0.0.1:8080" placeholder:"ADDR" help:"Address of the gateway, which enforces the app \"default\" (default: ${default})."`
	AdminListen   string `placeholder:"ADDR" help:"Address for the gateway's /healthz, /readyz and /metrics. Off unless given."`
	Redis         string `placeholder:"URL" help:"Redis or Valkey for the gateway's cluster limits."`
	JWTSecret     string `name:"jwt-secret" placeholder:"SECRET" help:"Secret with which the gateway verifies HS256 tokens."`
	Demo          bool   `help:"Add a small shop, its rules and buyers."`

	ConsoleFlags
}

// Run starts the parts in order, and stops them in reverse: each reports to the one before.
func (c *upCommand) Run(ctx context.Context) (err error) {
	database, err := privatepg.Start(ctx, filepath.Join(c.Data, "postgres"))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, database.Stop()) }()
	console, err := c.start(ctx, database.URL())
	if err != nil {
		return err
	}
	defer console.close()
	// The public address may have a certificate for another name.
	private, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	console.serve(private)
	consoleURL := "http://" + private.Addr().String()

	var shop *demo.Shop
	if c.Demo {
		if shop, err = openShop(ctx, console.Control); err != nil {
			return fmt.Errorf("open the demo: %w", err)
		}
		defer shop.Close()
	}
	gateway, err := (&gatewayCommand{
		Listen: c.GatewayListen, ServedApp: ServedApp{App: defaultApp, Token: console.Auth.EmbeddedToken(defaultApp)},
		InstanceFlags: InstanceFlags{
			Console: consoleURL, Data: filepath.Join(c.Data, "gateway"), AdminListen: c.AdminListen, Redis: c.Redis, NacosFlags: c.NacosFlags,
			JWTSecret: c.JWTSecret, Trust: console.Control.PublicKey(),
		},
		ProxyFlags: ProxyFlags{TrustedProxies: c.TrustedProxies},
	}).start()
	if err != nil {
		return fmt.Errorf("start the gateway on --gateway-listen %s: %w", c.GatewayListen, err)
	}
	gatewayURL := "http://" + reachable(gateway.Addr())

	parts, ctx := errgroup.WithContext(ctx)
	proxying, stopProxying := context.WithCancel(context.WithoutCancel(ctx))
	parts.Go(func() error { return gateway.run(proxying) })
	parts.Go(func() error { return console.wait(ctx) })
	parts.Go(func() error {
		defer stopProxying()
		fmt.Printf("Gateway: %s\n", gatewayURL)
		if err := console.announce(ctx, c.PasswordLink); err != nil {
			return err
		}
		if shop == nil {
			<-ctx.Done()
			return nil
		}
		return shop.Run(ctx, gatewayURL, guard.Config{
			Console: consoleURL, Token: console.Auth.EmbeddedToken(demo.OrderApp), DataDir: filepath.Join(c.Data, "demo"),
			Trust: console.Control.PublicKey(),
		})
	})
	return parts.Wait()
}

func openShop(ctx context.Context, apps *control.Service) (*demo.Shop, error) {
	stored := map[string]record.Rules{}
	for _, app := range []string{demo.GatewayApp, demo.OrderApp} {
		live, err := apps.Rules(ctx, record.System, app, control.Live)
		if err != nil && !fault.Is(err, fault.NotFound) {
			return nil, err
		}
		stored[app] = live
	}
	shop, err := demo.Open(stored[demo.GatewayApp].Set)
	if err != nil {
		return nil, err
	}
	for app, live := range stored {
		set, reason, err := shop.Rules(app, live.Set)
		if err == nil && set != nil {
			_, err = apps.Publish(ctx, record.System, control.Edit{App: app, Base: live.Version, Reason: reason, Change: control.ReplaceAll(set)})
		}
		// A conflict here is an archived app, whose owner wants it left alone.
		if err != nil && !fault.Is(err, fault.Conflict) {
			shop.Close()
			return nil, err
		}
	}
	return shop, nil
}
