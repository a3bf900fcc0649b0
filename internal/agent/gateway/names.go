package gateway

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"time"
)

const (
	// lookUpEvery keeps a move of a name within half a minute, even if one look-up fails.
	lookUpEvery = 10 * time.Second
	// lookUpGap is the least time between look-ups, when failures to connect ask for them.
	lookUpGap = time.Second
)

var errNoAddress = errors.New("the name has no address")

func lookUpHost(ctx context.Context, host string) ([]netip.Addr, error) {
	return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
}

// watchName makes an upstream with a host name a pool of the name's addresses.
// Until a look-up has worked, each dial makes its own.
func (g *Gateway) watchName(u *url.URL) *pool {
	watching, stop := context.WithCancel(context.Background())
	p := &pool{stop: stop}
	named := g.newServerName(u)
	named.suspect = make(chan struct{}, 1)
	named.fill(p, nil)
	go func() {
		failing := false
		for watching.Err() == nil {
			addresses, err := g.lookUp(watching, u.Hostname())
			switch {
			case err == nil:
				named.fill(p, addresses)
			case !failing && watching.Err() == nil:
				g.opts.Log.Warn("cannot look up an upstream; any addresses that it had stay in use", "upstream", u.Host, "error", err)
			}
			failing = err != nil
			named.pause(watching, g.opts.lookUpEvery)
		}
	}()
	return p
}

func (g *Gateway) lookUp(ctx context.Context, host string) ([]netip.Addr, error) {
	ctx, cancel := context.WithTimeout(ctx, lookUpEvery)
	defer cancel()
	addresses, err := g.opts.lookUpHost(ctx, host)
	if err == nil && len(addresses) == 0 {
		err = errNoAddress
	}
	return addresses, err
}

// pause lasts until the next look-up is due.
func (n *serverName) pause(ctx context.Context, every time.Duration) {
	due := time.After(every)
	sleep(ctx, min(lookUpGap, every))
	select {
	case <-ctx.Done():
	case <-due:
	case <-n.suspect:
	}
}

// fill gives p an endpoint for each address. Where a name has both families they
// are the same servers, so each IPv6 address only stands in for an IPv4 one.
func (n *serverName) fill(p *pool, addresses []netip.Addr) {
	var main, standIns []string
	for _, address := range slices.SortedFunc(slices.Values(addresses), netip.Addr.Compare) {
		hostPort := net.JoinHostPort(address.Unmap().String(), n.port)
		if address.Unmap().Is4() {
			main = append(main, hostPort)
		} else {
			standIns = append(standIns, hostPort)
		}
	}
	switch {
	case len(addresses) == 0:
		main = []string{net.JoinHostPort(n.name, n.port)}
	case len(main) == 0:
		main, standIns = standIns, nil
	}
	n.addresses.Store(int32(len(main)))
	p.replace(func(old directory) (directory, *balancer) {
		next, members := directory{}, new(balancer)
		for i, address := range main {
			e := &endpoint{serverName: n, address: address}
			if len(standIns) > 0 {
				e.fallback = standIns[i%len(standIns)]
			}
			key := e.address + " " + e.fallback
			next[key] = old[key]
			if next[key] == nil {
				next[key] = e
			}
			members.add(next[key], 1)
		}
		return next, members
	})
}
