// Package demo is the shop of `sluice up --demo`: a catalogue, an order service
// that uses guard, their rules, and buyers. The buyers' requests are real and go
// through the real gateway; only the shop's own work is pretended, by waiting.
package demo

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice-gateway/sluice/guard"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// The shop's two apps.
const (
	GatewayApp = "default"
	OrderApp   = "order"
)

var (
	//go:embed gateway.yaml
	gatewayRules []byte
	//go:embed order.yaml
	orderRules []byte
)

// Shop holds the ports of the shop's services.
type Shop struct{ catalogue, orders net.Listener }

const catalogueRoute, searchRoute, ordersRoute = "shop-catalogue", "shop-search", "shop-orders"

// Open takes two ports on loopback. It prefers those in the gateway's stored rules,
// which may be nil, so that a rollback past a restart still finds the shop.
func Open(stored *rules.Set) (*Shop, error) {
	catalogue, err := listen(stored, catalogueRoute)
	if err != nil {
		return nil, err
	}
	orders, err := listen(stored, ordersRoute)
	if err != nil {
		return nil, errors.Join(err, catalogue.Close())
	}
	return &Shop{catalogue, orders}, nil
}

func listen(stored *rules.Set, name string) (net.Listener, error) {
	if route, ok := cmp.Or(stored, new(rules.Set)).Find(name).(*rules.Route); ok {
		port, _ := strings.CutPrefix(route.Upstreams[0], "http://127.0.0.1:")
		if listener, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			return listener, nil
		}
	}
	return net.Listen("tcp", "127.0.0.1:0")
}

// Close frees the ports, whether or not Run was called.
func (s *Shop) Close() {
	_, _ = s.catalogue.Close(), s.orders.Close() // Run may have closed them already
}

// Rules returns the set that app needs for this run and the reason to publish it
// with, or nil if stored will do. Stored is nil for an app with no release.
//
// The shop's rules are added once. After that they are the user's to edit, and
// only the upstreams are changed, if the ports are.
func (s *Shop) Rules(app string, stored *rules.Set) (set *rules.Set, reason string, err error) {
	text := gatewayRules
	if app == OrderApp {
		text = orderRules
	}
	seed, err := rules.Parse(text)
	if err != nil {
		return nil, "", fmt.Errorf("the demo's rules for %s: %w", app, err)
	}
	if stored == nil {
		stored = new(rules.Set)
	}
	set, reason = stored, "The demo shop restarted on new ports"
	if !slices.ContainsFunc(seed.All(), func(r rules.Rule) bool { return stored.Find(r.Head().Name) != nil }) {
		// Its routes come first, or a catch-all would take the buyers to a real upstream.
		set, reason = rules.NewSet(stored.Settings, append(seed.All(), stored.All()...)), "Open the demo shop"
	}
	if set = s.repoint(set, seed); len(rules.Diff(stored, set, nil)) == 0 {
		return nil, "", nil
	}
	return set, reason, nil
}

// repoint knows a route of the shop by its name or, if renamed, by its paths.
func (s *Shop) repoint(set, seed *rules.Set) *rules.Set {
	ports := map[string]net.Listener{catalogueRoute: s.catalogue, searchRoute: s.catalogue, ordersRoute: s.orders}
	next := *set
	next.Routes = slices.Clone(set.Routes)
	for i, route := range next.Routes {
		for _, own := range seed.Routes {
			if route.Name == own.Name || slices.Equal(route.Match.Paths, own.Match.Paths) {
				moved := *route
				moved.Upstreams, moved.Weights = []string{"http://" + ports[own.Name].Addr().String()}, nil
				next.Routes[i] = &moved
			}
		}
	}
	return &next
}

// Run serves the shop, and sends its buyers to the gateway at gatewayURL, until
// ctx ends. order says where the order service gets its rules; Run names its app.
func (s *Shop) Run(ctx context.Context, gatewayURL string, order guard.Config) error {
	order.App, order.Address = OrderApp, s.orders.Addr().String()
	g, err := guard.New(order)
	if err != nil {
		return fmt.Errorf("start the demo's order service: %w", err)
	}
	defer g.Close()

	opened := time.Now()
	group, ctx := errgroup.WithContext(ctx)
	var servers []*http.Server
	for listener, handler := range map[net.Listener]http.Handler{s.catalogue: catalogue(opened), s.orders: orderService(g, opened)} {
		server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}
		servers = append(servers, server)
		group.Go(func() error { return server.Serve(listener) })
	}
	var crowds sync.WaitGroup
	crowds.Go(func() { sendVisits(ctx, gatewayURL, opened, nextVisit) })
	crowds.Go(func() { sendVisits(ctx, gatewayURL, opened, nextSearch) })
	crowds.Wait()
	for _, server := range servers {
		_ = server.Close() // the buyers have gone, and Serve reports the rest
	}
	if err := group.Wait(); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
