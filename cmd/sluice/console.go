package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/alert"
	"github.com/sluice-gateway/sluice/internal/console/auth"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/console/delivery"
	"github.com/sluice-gateway/sluice/internal/console/insight"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/console/traffic"
	"github.com/sluice-gateway/sluice/internal/console/traffic/poller"
	"github.com/sluice-gateway/sluice/internal/console/uplink"
	"github.com/sluice-gateway/sluice/internal/pemfile"
	"github.com/sluice-gateway/sluice/internal/request"
	"github.com/sluice-gateway/sluice/web"
)

// ConsoleCommands run the control plane.
type ConsoleCommands struct {
	Up      upCommand      `cmd:"" help:"Run a console, a private PostgreSQL and a gateway."`
	Console consoleCommand `cmd:"" help:"Run the console alone, on your PostgreSQL."`
}

// ConsoleFlags are shared by console and up.
type ConsoleFlags struct {
	Listen         string   `default:"127.0.0.1:7070" placeholder:"ADDR" help:"Address of the console (default: ${default})."`
	TLSCert        string   `name:"tls-cert" and:"tls" placeholder:"FILE" help:"Certificate chain with which the console serves HTTPS, read again when it changes."`
	TLSKey         string   `name:"tls-key" and:"tls" placeholder:"FILE" help:"Its private key."`
	TrustedProxies []string `placeholder:"CIDRS" help:"Proxies whose X-Forwarded-For is believed."`
	BootstrapToken string   `placeholder:"TOKEN" help:"An admin API token, for automation. Prefer the variable, as others can read a command line."`
	PasswordLink   string   `placeholder:"USER" help:"Print a one-time link with which this user sets a new password."`

	KeepBySecond time.Duration `name:"keep-seconds" default:"24h" help:"How long to keep traffic by the second."`
	KeepByMinute time.Duration `name:"keep-minutes" default:"720h" help:"How long to keep traffic by the minute."`
	KeepByHour   time.Duration `name:"keep-hours" default:"9528h" help:"How long to keep traffic by the hour."`

	AccessFlags
	NacosFlags
	SentinelFlags
}

type consoleCommand struct {
	Database string `required:"" placeholder:"URL" help:"PostgreSQL to keep everything in, such as postgres://sluice@db/sluice."`

	ConsoleFlags
	ShutdownFlags
}

func (c *consoleCommand) Run(ctx context.Context) error {
	console, err := c.start(ctx, c.Database)
	if err != nil {
		return err
	}
	defer console.close()
	if err := console.announce(ctx, c.PasswordLink); err != nil {
		return err
	}
	if err := console.wait(ctx); err != nil {
		return err
	}
	time.Sleep(time.Until(console.departure.begin(ctx, c.ShutdownFlags)))
	return nil
}

// startedConsole is serving until it is closed.
type startedConsole struct {
	web.Server
	http      *http.Server
	url       string
	failed    chan error
	cleanups  []func()
	departure departure
}

func (f *ConsoleFlags) start(ctx context.Context, database string) (_ *startedConsole, err error) {
	c := &startedConsole{failed: make(chan error, 1)}
	defer func() {
		if err != nil {
			c.close()
		}
	}()
	if f.KeepBySecond < time.Hour || f.KeepByMinute < f.KeepBySecond || f.KeepByHour < f.KeepByMinute {
		return nil, errors.New("--keep-seconds must be at least 1h, --keep-minutes at least that, and --keep-hours at least that")
	}
	proxies, err := request.ParseProxies(f.TrustedProxies)
	if err != nil {
		return nil, fmt.Errorf("--trusted-proxies: %w", err)
	}
	c.ClientAddr = func(r *http.Request) netip.Addr { return (&request.Std{R: r, Proxies: proxies}).Client() }
	networks, err := f.networks()
	if err != nil {
		return nil, err
	}
	if c.PublicURL, err = f.publicURL(); err != nil {
		return nil, err
	}
	listener, err := c.listen(f)
	if err != nil {
		return nil, err
	}
	db, err := store.Open(ctx, database)
	if err != nil {
		return nil, err
	}
	c.cleanups = append(c.cleanups, db.Close)
	nacos, err := f.dial()
	if err != nil {
		return nil, err
	}
	if nacos != nil {
		c.cleanups = append(c.cleanups, nacos.Close)
	}
	counts := traffic.New(db, traffic.Retention{Seconds: f.KeepBySecond, Minutes: f.KeepByMinute, Hours: f.KeepByHour})
	c.Auth = auth.New(db, f.BootstrapToken)
	if c.Control, err = control.New(ctx, db, counts, nacos); err != nil {
		return nil, err
	}
	c.Insight = insight.New(c.Control, db, counts)
	c.Uplink = uplink.New(c.Control, db, counts)
	c.Java = poller.New(db, counts, c.Control.Lists.JavaRelease, networks)
	if c.OIDC, err = f.oidc(c.Auth); err != nil {
		return nil, err
	}
	c.Alerts = alert.New(db, counts, c.Insight.Overview, c.PublicURL)

	// These outlive ctx: a gateway in this process reports its last counts after it.
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	var workers sync.WaitGroup
	workers.Go(func() { counts.Run(running) })
	workers.Go(func() { c.Control.Run(running) })
	workers.Go(func() { c.Uplink.Run(running) })
	if nacos != nil {
		workers.Go(func() { delivery.New(c.Control, db, nacos).Run(running) })
	}
	workers.Go(func() { c.Alerts.Run(running) })
	workers.Go(func() { c.Insight.WatchRedis(running) })
	workers.Go(func() { c.Java.Run(running) })
	c.http = &http.Server{
		Handler: c.departure.watch(c.Router()), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
		BaseContext: func(net.Listener) context.Context { return running },
		ErrorLog:    slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
	}
	c.cleanups = append(c.cleanups, workers.Wait, stop, func() {
		patience, cancel := context.WithTimeout(running, 5*time.Second)
		defer cancel()
		_ = c.http.Shutdown(patience) // stop then ends whatever is left
	})
	c.serve(listener)
	return c, nil
}

func (c *startedConsole) listen(f *ConsoleFlags) (net.Listener, error) {
	listener, err := net.Listen("tcp", f.Listen)
	if err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	c.cleanups = append(c.cleanups, func() { _ = listener.Close() }) // its server may have already
	c.url = "http://" + reachable(listener.Addr().String())
	if f.TLSCert == "" {
		return listener, nil
	}
	config, err := pemfile.ServerTLS(f.TLSCert, f.TLSKey, slog.Default())
	if err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	c.url = "https://" + reachable(listener.Addr().String())
	config.NextProtos = nil // its WebSockets need HTTP/1.1
	return tls.NewListener(listener, config), nil
}

// reachable turns a listener's address into one that this host can open.
func reachable(address string) string {
	if parsed, err := netip.ParseAddrPort(address); err == nil && parsed.Addr().IsUnspecified() {
		return fmt.Sprintf("127.0.0.1:%d", parsed.Port())
	}
	return address
}

func (c *startedConsole) serve(listener net.Listener) {
	go func() {
		select {
		case c.failed <- c.http.Serve(listener):
		default:
		}
	}()
}

// announce prints the address to open. Whoever can start the console may also have a
// password link, which is the way back in for a locked-out admin.
func (c *startedConsole) announce(ctx context.Context, lockedOut string) error {
	fmt.Printf("Console: %s\n", c.url)
	setup, err := c.Auth.SetupLink(ctx)
	if setup != "" {
		fmt.Printf("Open this one-time link to create the first admin:\n\n  %s\n\n", c.url+auth.LinkPath(setup))
	}
	if err != nil || lockedOut == "" {
		return err
	}
	link, err := c.Auth.PasswordLink(ctx, record.System, lockedOut)
	if err != nil {
		return fmt.Errorf("--password-link: %w", err)
	}
	fmt.Printf("Open this one-time link to set the password of %s:\n\n  %s\n\n", lockedOut, c.url+auth.LinkPath(link))
	return nil
}

func (c *startedConsole) wait(ctx context.Context) error {
	select {
	case err := <-c.failed:
		return fmt.Errorf("the console stopped serving: %w", err)
	case <-ctx.Done():
		return nil
	}
}

func (c *startedConsole) close() {
	for _, cleanup := range slices.Backward(c.cleanups) {
		cleanup()
	}
}
