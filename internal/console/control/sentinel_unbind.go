package control

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/sentinel"
)

// Unbind stops publishing for Sentinel. The data IDs keep what they hold.
func (s *Service) Unbind(ctx context.Context, actor record.Actor, name, reason string) error {
	b, err := s.boundApp(ctx, actor, record.Admin, name)
	if err != nil {
		return err
	}
	entry := actor.Did(record.Unbind)
	if entry.Reason, err = checkReason(reason); err != nil {
		return err
	}
	refused, err := s.refusedByClients(ctx, b)
	if err != nil {
		return err
	}
	if len(refused) > 0 {
		return fault.New(fault.Conflict, "once unbound, a Java instance that restarts finds no token server, and refuses every call under %s; "+
			"first remove the token server's address from the binding, or give those limits outage open, and wait until Nacos has that",
			strings.Join(refused, ", "))
	}
	entry.App = name
	if err := s.store.Unbind(ctx, b.App.ID, entry); !errors.Is(err, store.ErrNotFound) {
		return err
	}
	return nil
}

// refusedByClients names the limits that a client refuses without the token server: in the live
// release, and in what each list holds, which a delay or an outside edit keeps behind.
func (s *Service) refusedByClients(ctx context.Context, b store.Bound) (names []string, err error) {
	for typ, list := range b.Lists {
		for _, version := range []int64{list.Version, b.App.Version} {
			targets := list.PublishedFor()
			if version == b.App.Version {
				targets = append(targets, b.Target())
			}
			snapshot, err := s.Snapshot(ctx, b.App, version)
			if err != nil {
				return nil, err
			}
			for _, l := range snapshot.Set.Limits {
				if l.Scope == rules.Cluster && slices.ContainsFunc(targets, func(t sentinel.Target) bool {
					return t.TokenServer && t.ListOf(l) == typ && t.Instances >= l.ClientsRefuseFrom()
				}) {
					names = append(names, l.Name)
				}
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}
