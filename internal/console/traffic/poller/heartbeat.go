package poller

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/fault"
)

const (
	maxMachines = 2000 // of one app
	maxField    = 255
	// A client's first heartbeat comes 5 s after its first request, and the next 10 s later.
	lookBack = 30 * time.Second
)

// Networks say whom the poller deals with. Heartbeats carry no credentials.
type Networks struct {
	Senders []netip.Prefix // may send heartbeats
	// Callbacks may be polled on a heartbeat's word, though it came from elsewhere.
	Callbacks []netip.Prefix
}

func within(ranges []netip.Prefix, addr netip.Addr) bool {
	return slices.ContainsFunc(ranges, func(r netip.Prefix) bool { return r.Contains(addr) })
}

// Heartbeat takes the parameters of one, and has its machine polled for as long as more follow.
func (p *Poller) Heartbeat(ctx context.Context, sender netip.Addr, form url.Values) error {
	beat, err := p.networks.read(sender.Unmap(), form, time.Now())
	if err != nil {
		return err
	}
	err = p.store.Beat(ctx, form.Get("app"), beat, time.Now().Add(beat.ClockAhead-lookBack).Unix(), maxMachines)
	if errors.Is(err, store.ErrNotFound) {
		return fault.New(fault.Forbidden, "app %.100q is not bound to Sentinel, or has its limit of %d instances", form.Get("app"), maxMachines)
	}
	return err
}

func (n Networks) read(sender netip.Addr, form url.Values, now time.Time) (store.Beat, error) {
	if !within(n.Senders, sender) {
		return store.Beat{}, fault.New(fault.Forbidden, "%s is not in the console's --sentinel-networks", sender)
	}
	port, err := strconv.ParseUint(form.Get("port"), 10, 16)
	if err != nil || port == 0 || max(len(form.Get("hostname")), len(form.Get("v"))) > maxField {
		return store.Beat{}, fault.New(fault.Malformed, "a heartbeat needs a port from 1 to 65535, and fields of at most %d bytes", maxField)
	}
	addr := sender
	if claimed, err := netip.ParseAddr(form.Get("ip")); err == nil && within(n.Callbacks, claimed.Unmap()) {
		addr = claimed.Unmap()
	}
	beat := store.Beat{Address: netip.AddrPortFrom(addr, uint16(port)).String(), Host: cmp.Or(form.Get("hostname"), addr.String()), Version: form.Get("v")}
	// Despite its name, this is the client's clock.
	if clock, err := strconv.ParseInt(form.Get("version"), 10, 44); err == nil && clock > 0 {
		beat.ClockAhead = time.UnixMilli(clock).Sub(now)
	}
	return beat, nil
}
