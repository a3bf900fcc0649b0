package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice-gateway/sluice/guard/guardredis"
	"github.com/sluice-gateway/sluice/internal/agent"
	"github.com/sluice-gateway/sluice/internal/agent/admin"
	"github.com/sluice-gateway/sluice/internal/agent/gateway"
	"github.com/sluice-gateway/sluice/internal/nacos"
	"github.com/sluice-gateway/sluice/internal/request"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// InstanceCommands run what enforces rules.
type InstanceCommands struct {
	Gateway     gatewayCommand     `cmd:"" help:"Run a gateway, on a console's releases or on a rule file."`
	Decide      deciderCommand     `cmd:"" help:"Decide requests for nginx, Traefik, Caddy or Envoy, and for code in any language."`
	TokenServer tokenServerCommand `cmd:"" help:"Run a token server, which decides cluster limits for Java Sentinel clients."`
}

// InstanceFlags are those that every kind of instance has.
type InstanceFlags struct {
	Console     string `placeholder:"URL" help:"Console to take releases from and to report to."`
	Trust       string `placeholder:"KEY" help:"Trust this signing key, and those it hands over to. The default is the console's."`
	Data        string `placeholder:"DIR" help:"Folder for the last release, what limits have spent and the instance's name (default: in the user's cache folder)."`
	AdminListen string `placeholder:"ADDR" help:"Address for /healthz, /readyz and /metrics. Off unless given."`
	Redis       string `placeholder:"URL" help:"Redis or Valkey for cluster limits, such as redis://:password@host:6379. Without it, instances split them evenly."`

	Label     []string `placeholder:"NAME=VALUE" help:"What a canary can choose the instance by, such as zone=a. Repeat it, or part several with commas."`
	JWTSecret string   `name:"jwt-secret" placeholder:"SECRET" help:"Secret of at least 32 bytes that verifies HS256 tokens, for keys such as jwt:sub."`

	FallbackRules string `placeholder:"FILE" help:"Rule file to enforce while there is no snapshot and no release has arrived."`

	ShutdownFlags
	NacosFlags
}

// instance is a server with an agent for each of its apps.
type instance struct {
	flags    InstanceFlags
	listener net.Listener
	nacos    *nacos.Client // nil without --nacos
	serve    func(context.Context, net.Listener) error
	agents   []*agent.Agent
	cleanups []func()

	departure departure
	// retire, unless nil, makes the server ask its clients to take their next request elsewhere.
	// It returns how long the port must still stay open.
	retire func() time.Duration
}

// open listens on address, and leaves it to equip to set serve and to join the apps.
func (f InstanceFlags) open(address string, equip func(*instance) error) (_ *instance, err error) {
	in := &instance{flags: f}
	defer func() {
		if err != nil {
			in.close()
		}
	}()
	if in.nacos, err = f.dial(); err != nil {
		return nil, err
	}
	if in.nacos != nil {
		in.cleanups = append(in.cleanups, in.nacos.Close)
	}
	if in.listener, err = in.listen("--listen", address); err != nil {
		return nil, err
	}
	if err := equip(in); err != nil {
		return nil, err
	}
	if f.AdminListen != "" {
		return in, in.serveAdmin()
	}
	return in, nil
}

// join starts an agent for each app, adding what the flags say. Agents start and
// stop side by side, as each may wait a moment for Redis or the console.
func (in *instance) join(apps ...agent.Config) error {
	if in.flags.FallbackRules != "" && len(apps) > 1 {
		return errors.New("--fallback-rules holds the rules of one app, so give one --app")
	}
	in.agents = make([]*agent.Agent, len(apps))
	var starting errgroup.Group
	for i, app := range apps {
		app.Address, app.Console, app.Trust, app.DataDir = in.Addr(), in.flags.Console, in.flags.Trust, in.flags.Data
		app.Labels = wire.SplitLabels(strings.Join(in.flags.Label, ","))
		app.JWTSecret = in.flags.JWTSecret
		app.FallbackFile = in.flags.FallbackRules
		if in.nacos != nil {
			app.Nacos = in.nacos
		}
		starting.Go(func() (err error) {
			in.agents[i], err = agent.Start(app, guardredis.Connect(in.flags.Redis))
			return err
		})
	}
	return starting.Wait()
}

func (in *instance) listen(flag, address string) (net.Listener, error) {
	listener, err := gateway.Listen(address)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	in.cleanups = append(in.cleanups, func() { _ = listener.Close() }) // its server may have already
	return listener, nil
}

func (in *instance) serveAdmin() error {
	listener, err := in.listen("--admin-listen", in.flags.AdminListen)
	if err != nil {
		return err
	}
	handler := in.departure.watch(admin.Handler(in.agents...))
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, net.ErrClosed) {
			slog.Error("the admin listener failed", "error", err)
		}
	}()
	slog.Info("admin listening", "address", listener.Addr().String())
	return nil
}

func (in *instance) isOnLoopback() bool { return request.ParseAddr(in.Addr()).IsLoopback() }

// Addr is the address that the instance listens on.
func (in *instance) Addr() string { return in.listener.Addr().String() }

// run serves until ctx ends. It then stops being ready, waits for its load balancer,
// closes its port, lets requests finish, and reports their counts, in that order.
func (in *instance) run(ctx context.Context) error {
	defer in.close()
	serving, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	defer context.AfterFunc(ctx, func() {
		in.depart(ctx)
		stop()
	})()
	return in.serve(serving, in.listener)
}

// depart returns when the port may close. A successor may start as soon as it has.
func (in *instance) depart(ctx context.Context) {
	closeAt := in.departure.begin(ctx, in.flags.ShutdownFlags)
	for _, a := range in.agents {
		a.Withdraw()
	}
	if in.retire != nil {
		time.Sleep(in.retire())
	}
	time.Sleep(time.Until(closeAt))
	for _, a := range in.agents {
		a.DrainForSuccessor()
	}
}

func (in *instance) close() {
	var closing sync.WaitGroup
	for _, a := range in.agents {
		if a != nil {
			closing.Go(a.Close)
		}
	}
	closing.Wait()
	for _, cleanup := range slices.Backward(in.cleanups) {
		cleanup()
	}
}
