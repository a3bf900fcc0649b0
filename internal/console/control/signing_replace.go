package control

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"slices"
	"strings"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/auth"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// namedHolders is how many instances an error names. KeyStatus has them all.
const namedHolders = 20

// KeyStatus says which key each instance goes by, those that need attention first.
func (s *Service) KeyStatus(ctx context.Context, actor record.Actor) (record.KeyStatus, error) {
	if err := auth.Require(actor, record.Admin, ""); err != nil {
		return record.KeyStatus{}, err
	}
	if err := s.SyncKey(ctx); err != nil {
		return record.KeyStatus{}, err
	}
	key := s.key()
	status := record.KeyStatus{Key: key.Public(), Retired: []string{}, NotInNacos: []string{}, Instances: []record.KeyHolder{}}
	for _, h := range key.Handovers {
		status.Retired = append(status.Retired, h.From)
	}
	instances, err := s.store.Instances(ctx, 0)
	if err != nil {
		return status, err
	}
	for _, i := range instances {
		checksSignatures := i.Kind != record.SentinelKind && i.Source != wire.FromFile
		if checksSignatures && i.Presence != record.Stopped {
			state := keyState(i.Signing, status)
			status.Instances = append(status.Instances, record.KeyHolder{App: i.App, ID: i.ID, Presence: i.Presence, Key: state})
		}
	}
	slices.SortStableFunc(status.Instances, func(a, b record.KeyHolder) int {
		return cmp.Compare(slices.Index(record.KeyStates, a.Key), slices.Index(record.KeyStates, b.Key))
	})
	if !s.HasNacos() {
		return status, nil
	}
	undelivered, err := s.store.Undelivered(ctx)
	for _, app := range undelivered {
		status.NotInNacos = append(status.NotInNacos, app.Name)
	}
	return status, err
}

func keyState(i wire.Signing, keys record.KeyStatus) record.KeyState {
	switch {
	case !i.TakesHandovers:
		return record.KeyTooOld
	case slices.Contains(keys.Retired, i.Key):
		return record.KeyBehind
	case i.Key != keys.Key && i.Key != "": // with none, it is about to learn ours
		return record.KeyUnknown
	case i.Trust != keys.Key && i.Trust != "":
		return record.KeyOldTrust
	}
	return record.KeyCurrent
}

// ReplaceKey makes a new signing key, has the old one hand over to it, and forgets the old one.
func (s *Service) ReplaceKey(ctx context.Context, actor record.Actor, asked record.KeyReplacement) (record.KeyStatus, error) {
	status, err := s.KeyStatus(ctx, actor)
	if err != nil {
		return status, err
	}
	e := actor.Did(record.ReplaceKey)
	e.Reason, err = checkReason(asked.Reason)
	if err != nil {
		return status, err
	}
	older, err := s.store.OlderConsoles(ctx)
	if err != nil {
		return status, err
	}
	if len(older) > 0 {
		return status, fault.New(fault.Conflict, "a console of an older Sluice still runs, and could publish nothing under a new key: "+
			"upgrade or stop it first. PostgreSQL sees it at %s", strings.Join(older, ", "))
	}
	if tooOld := status.In(record.KeyTooOld); len(tooOld) > 0 && !asked.CutOff {
		return status, fault.Field("cutOff", "these instances run a Sluice that cannot follow a new key: %s. Any that has --trust "+
			"would take no more releases. Upgrade them, or choose to cut them off", holderNames(tooOld)).WithKind(fault.Conflict)
	}
	err = s.handOver(ctx, cmp.Or(strings.TrimSpace(asked.Old), status.Key), e)
	if errors.Is(err, store.ErrOtherKey) {
		return status, fault.New(fault.Conflict, "the signing key has been replaced since you looked")
	}
	if err != nil {
		return status, err
	}
	return s.KeyStatus(ctx, actor)
}

func (s *Service) handOver(ctx context.Context, from string, e record.AuditEntry) error {
	s.keys.changing.Lock()
	defer s.keys.changing.Unlock()
	old := s.key()
	if old.Public() != from {
		return store.ErrOtherKey
	}
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	return s.storeKey(ctx, old, store.SigningKey{Private: private, Handovers: old.Handovers.Then(old.Private, public)}, e)
}

func holderNames(holders []record.KeyHolder) string {
	var names []string
	for _, i := range holders[:min(len(holders), namedHolders)] {
		names = append(names, i.App+"/"+i.ID)
	}
	if len(holders) > namedHolders {
		names = append(names, "…")
	}
	return strings.Join(names, ", ")
}
