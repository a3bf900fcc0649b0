package delivery

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/loop"
	"github.com/sluice-gateway/sluice/internal/console/sentinellist"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/nacos"
	"github.com/sluice-gateway/sluice/internal/rules/sentinel"
)

// driftPatience outlasts the lag after which every Nacos node gives our own last write back.
const driftPatience = 500 * time.Millisecond

// groupsHeadStart is how long a gateway's limits wait for the API groups that they name. They
// go at once if the groups fail, as most limits name routes and need none.
const groupsHeadStart = 3 * time.Second

// nacosActor stands in the audit for whoever edits there.
var nacosActor = record.Actor{Name: "Nacos"}

// sendLists returns once each of a bound app's data IDs gives the live release back. A
// list with an outside edit is left alone. Each goes by itself, so none holds up another.
func (s *Service) sendLists(ctx context.Context, app record.App) error {
	b, err := s.store.Bound(ctx, app.ID)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	// The binding may be newer than the release that this delivery read, so go by its own.
	x, err := s.control.Lists.Live(ctx, b)
	if err != nil {
		return err
	}
	client, err := s.nacos.InGroup(b.Group)
	if err != nil {
		return err
	}
	d := listDelivery{s: s, Bound: b, release: x, client: client, adopted: b.Adopted != "" && b.Adopted == x.Digest()}
	types := b.Target().Types()
	drifted := make([]bool, len(types))
	var sending errgroup.Group
	groupsSent, endHeadStart := context.WithTimeout(ctx, groupsHeadStart)
	defer endHeadStart()
	for i, typ := range types {
		sending.Go(func() (err error) {
			switch typ {
			case sentinel.GatewayGroup:
				defer endHeadStart()
			case sentinel.GatewayFlow:
				<-groupsSent.Done()
			}
			drifted[i], err = d.send(ctx, typ)
			return err
		})
	}
	if err := sending.Wait(); err != nil {
		return err
	}
	var edited []string
	for i, typ := range types {
		if drifted[i] {
			edited = append(edited, b.DataIDs[typ])
		}
	}
	if len(edited) > 0 {
		return fmt.Errorf("someone edited %s in Nacos; adopt or overwrite that", strings.Join(edited, ", "))
	}
	return x.Refused
}

type listDelivery struct {
	store.Bound
	s       *Service
	release *sentinellist.Release
	client  *nacos.Client
	adopted bool // the lists say what the release says, so they stay as their owners wrote them
}

func (d listDelivery) send(ctx context.Context, typ sentinel.Type) (drifted bool, err error) {
	list, dataID, want := d.Lists[typ], d.DataIDs[typ], string(d.release.JSON[typ])
	ours := func(held string) bool { return slices.Contains(list.Replaceable, sentinellist.Digest(typ, held)) }
	replace := func(held string) (bool, error) {
		nothingLost := held == "" && (slices.Contains(list.Replaceable, store.Wiped) || strings.TrimSpace(want) == "[]")
		if ours(held) && d.adopted || !ours(held) && !nothingLost {
			return false, nil
		}
		list.Version = 0 // so that the write is settled below
		return true, d.s.store.WillWrite(ctx, d.App.ID, dataID, store.Ours(sentinellist.Digest(typ, want), d.Target()))
	}
	for suspected := ""; ; {
		held, err := swap(ctx, d.client, dataID, want, replace)
		switch id := sentinellist.Digest(typ, held); {
		case err != nil:
			return false, err
		case held == want || ours(held):
			settled := store.Ours(id, d.Target())
			if list.Version == d.App.Version && list.Outside == "" && slices.Equal(list.Replaceable, settled) {
				return false, nil
			}
			return false, d.s.store.SettleList(ctx, d.App.ID, dataID, d.App.Version, settled)
		case id == list.Outside:
			return true, nil
		case id == suspected:
			return true, d.noteDrift(ctx, record.Drift{ID: id, Type: typ, DataID: dataID, Base: d.Lists[typ].Version}, held)
		default:
			suspected = id
			time.Sleep(driftPatience)
		}
	}
}

func (d listDelivery) noteDrift(ctx context.Context, drift record.Drift, content string) error {
	shown, err := d.s.control.DiffDrift(ctx, d.Bound, drift, []byte(content))
	if err != nil {
		return err
	}
	entry := nacosActor.Did(record.OutsideEdit)
	entry.App, entry.Subject, entry.Changes = d.App.Name, drift.DataID, shown.Changes
	if len(shown.Problems) > 0 {
		entry.Reason = strings.ToValidUTF8(strings.ReplaceAll(shown.Problems[0].String(), "\x00", ""), "")
	}
	return d.s.store.NoteDrift(ctx, d.App.ID, drift.DataID, drift.ID, content, entry)
}

// watchLists calls suspect for a bound app whenever Nacos may no longer hold what it
// should: after an edit there, or when the app has more or fewer instances to share a limit.
func (s *Service) watchLists(ctx context.Context, suspect func(record.App)) {
	type place struct{ app, group, dataID string }
	watches, instances := map[place]context.CancelFunc{}, map[int64]int{}
	loop.Repeat(ctx, "watch Sentinel's data IDs", retryEvery, nil, func(ctx context.Context) error {
		all, err := s.store.AllBound(ctx)
		if err != nil {
			return err
		}
		wanted := map[place]bool{}
		for _, b := range slices.DeleteFunc(all, func(b store.Bound) bool { return b.App.Archived }) {
			if instances[b.App.ID] != b.Instances {
				instances[b.App.ID] = b.Instances
				suspect(b.App)
			}
			client, err := s.nacos.InGroup(b.Group)
			if err != nil {
				return err
			}
			for _, dataID := range b.DataIDs {
				at := place{b.App.Name, b.Group, dataID}
				if wanted[at] = true; watches[at] == nil {
					var watching context.Context
					watching, watches[at] = context.WithCancel(ctx)
					err = errors.Join(err, client.Watch(watching, dataID, func(string) { suspect(b.App) }))
				}
			}
			if err != nil {
				return err
			}
		}
		for at, stop := range watches {
			if !wanted[at] {
				stop()
				delete(watches, at)
			}
		}
		return nil
	})
}
