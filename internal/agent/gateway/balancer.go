package gateway

import (
	"cmp"
	"context"
	"maps"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
)

// upstream is an entry of a route's list: an endpoint, or a pool of them.
type upstream interface {
	// offers reports whether choose would find an endpoint, and changes nothing.
	offers(preference) bool
	// choose gives one its turn, or returns nil.
	choose(preference) *endpoint
	closeIdle()
	close()
}

// preference narrows the choice of an endpoint.
type preference struct {
	healthy bool      // none that is resting
	not     *endpoint // the one that has just failed
	scarce  scarcity
}

// balancer shares requests by weight, evenly interleaved (smooth weighted round robin).
type balancer struct {
	mu     sync.Mutex // guards each share's credit
	shares []share    // fixed once the balancer is in use
}

type share struct {
	upstream
	weight, credit float64
}

func (b *balancer) add(u upstream, weight float64) {
	if weight > 0 {
		b.shares = append(b.shares, share{upstream: u, weight: weight})
	}
}

// pick would rather try a silent endpoint, a resting one, or the same one again, than none.
func (b *balancer) pick(tried *endpoint, scarce scarcity) *endpoint {
	if e := b.choose(preference{healthy: true, not: tried, scarce: scarce}); e != nil {
		return e
	}
	for _, want := range [...]preference{{healthy: true, not: tried}, {not: tried}, {}} {
		if e := b.choose(want); e != nil {
			return e
		}
	}
	return nil
}

func (b *balancer) offers(want preference) bool {
	for i := range b.shares {
		if b.shares[i].offers(want) {
			return true
		}
	}
	return false
}

func (b *balancer) choose(want preference) *endpoint {
	if len(b.shares) == 1 {
		return b.shares[0].choose(want)
	}
	var (
		best  *share
		total float64
	)
	b.mu.Lock()
	defer b.mu.Unlock()
	for i := range b.shares {
		s := &b.shares[i]
		if !s.offers(want) {
			continue
		}
		total += s.weight
		s.credit += s.weight
		if best == nil || s.credit > best.credit {
			best = s
		}
	}
	if best == nil {
		return nil
	}
	best.credit -= total
	return best.choose(want)
}

// pool is an upstream whose members change: a service's instances, or a name's addresses.
type pool struct {
	members atomic.Pointer[balancer]
	stop    context.CancelFunc

	mu     sync.Mutex // guards held and closed; requests read members without it
	held   directory
	closed bool
}

// replace swaps the members for those that choose gives, and closes the others.
func (p *pool) replace(choose func(old directory) (directory, *balancer)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return
	}
	next, members := choose(p.held)
	p.members.Store(members)
	p.held.closeExcept(next)
	p.held = next
}

func (p *pool) offers(want preference) bool      { return p.members.Load().offers(want) }
func (p *pool) choose(want preference) *endpoint { return p.members.Load().choose(want) }

func (p *pool) closeIdle() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.held.closeIdle()
}

func (p *pool) close() {
	p.stop()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	p.held.closeExcept(nil)
}

// service follows the instances of an lb:// upstream.
type service struct {
	pool
	known context.Context // ends with the registry's first word
}

func (g *Gateway) watchService(name string) *service {
	watching, stop := context.WithCancel(context.Background())
	known, markKnown := context.WithCancel(watching)
	s := &service{pool: pool{stop: stop}, known: known}
	s.members.Store(new(balancer))
	if g.opts.Resolver == nil { // one such route must not keep the others, or a new limit, from force
		g.opts.Log.Error("an lb:// upstream has no instances, as the gateway was started without --nacos", "service", name)
		markKnown()
		return s
	}
	go g.opts.Resolver.WatchService(watching, name, func(weights map[string]float64) {
		s.update(g, weights)
		markKnown()
	})
	return s
}

func (s *service) update(g *Gateway, weights map[string]float64) {
	s.replace(func(old directory) (directory, *balancer) {
		next, instances := directory{}, new(balancer)
		for _, address := range slices.Sorted(maps.Keys(weights)) {
			u, err := next.adopt(address, old, g)
			if err != nil {
				g.opts.Log.Warn("skipping an instance with a bad address", "error", err)
				continue
			}
			instances.add(u, weights[address])
		}
		return next, instances
	})
}

// directory holds upstreams by URL, so that each outlives a change of the list that names it.
type directory map[string]upstream

// adopt enters an upstream in d, taking it from old if it is there.
func (d directory) adopt(address string, old directory, g *Gateway) (upstream, error) {
	u := cmp.Or(d[address], old[address])
	if u == nil {
		var err error
		u, err = g.newUpstream(address)
		if err != nil {
			return nil, err
		}
	}
	d[address] = u
	return u, nil
}

func (d directory) closeExcept(kept directory) {
	for address, u := range d {
		if kept[address] == nil {
			u.close()
		}
	}
}

func (d directory) closeIdle() {
	for _, u := range d {
		u.closeIdle()
	}
}

func (g *Gateway) newUpstream(address string) (upstream, error) {
	u, err := url.Parse(address)
	switch {
	case err != nil:
		return nil, err
	case u.Scheme == "lb":
		return g.watchService(u.Host), nil
	}
	if addr, _ := netip.ParseAddr(u.Hostname()); !addr.IsValid() {
		return g.watchName(u), nil
	}
	named := g.newServerName(u)
	return &endpoint{serverName: named, address: net.JoinHostPort(named.name, named.port)}, nil
}
