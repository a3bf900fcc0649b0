package auth

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
)

var isUserName = record.Text(`[\pL\pN][\pL\pN\pM._@+-]*`, 100)

func checkName(name string) error {
	if !isUserName(name) {
		return fault.Field("name", "a name is up to 100 letters, digits and . _ @ + -")
	}
	if strings.EqualFold(name, record.System.Name) || strings.EqualFold(name, bootstrapName) {
		return fault.Field("name", "the audit uses the name %q for Sluice itself", name)
	}
	return nil
}

// maxAppRoles bounds what is read for each call that a user makes.
const maxAppRoles = 10_000

func checkRights(r record.Rights) error {
	if len(r.Apps) > maxAppRoles {
		return fault.Field("apps", "a user can have roles in at most %d apps; give one for all apps instead", maxAppRoles)
	}
	for _, role := range append(slices.Collect(maps.Values(r.Apps)), r.Role) {
		if !slices.Contains(record.Roles, role) {
			return fault.Field("role", "%q is no role: use none, viewer, editor or admin", role)
		}
	}
	return nil
}

func orTaken(err error, name string) error {
	if errors.Is(err, store.ErrExists) {
		return fault.Field("name", "there already is a user %q", name).WithKind(fault.Conflict)
	}
	return err
}

func newAccount(actor record.Actor, name string, rights record.Rights) (store.Account, record.AuditEntry, error) {
	user := record.User{Name: name, Rights: rights}
	e := actor.Did(record.AddUser)
	e.Subject, e.Changes = name, userChanges(record.Standing{}, user.Standing())
	if err := checkName(name); err != nil {
		return store.Account{}, e, err
	}
	return store.Account{User: user}, e, checkRights(rights)
}

func userChanges(old, next record.Standing) (changes []rules.Change) {
	note := func(field string, was, is record.Role) {
		if was != is {
			changes = append(changes, rules.Change{Field: field, Old: roleValue(was), New: roleValue(is)})
		}
	}
	note("role", old.Role, next.Role)
	apps := slices.AppendSeq(slices.Collect(maps.Keys(old.Apps)), maps.Keys(next.Apps))
	slices.Sort(apps)
	for _, app := range slices.Compact(apps) {
		note("apps."+app, old.Apps[app], next.Apps[app])
	}
	if old.Disabled != next.Disabled {
		changes = append(changes, rules.Change{Field: "disabled", Old: old.Disabled, New: next.Disabled})
	}
	return changes
}

func roleValue(r record.Role) any {
	if r == "" {
		return nil
	}
	return string(r)
}

// Users lists the team.
func (s *Service) Users(ctx context.Context, actor record.Actor) ([]record.User, error) {
	if err := Require(actor, record.Admin, ""); err != nil {
		return nil, err
	}
	return s.store.Users(ctx)
}

// User returns one of the team.
func (s *Service) User(ctx context.Context, actor record.Actor, name string) (record.User, error) {
	if err := Require(actor, record.Admin, ""); err != nil {
		return record.User{}, err
	}
	account, err := s.store.Account(ctx, name)
	return account.User, orMissing(err, fault.New(fault.NotFound, "there is no user %q", name))
}

// AddUser adds a user. With no password, it returns the secret of a link with
// which they choose their own.
func (s *Service) AddUser(ctx context.Context, actor record.Actor, name, password string, rights record.Rights) (link string, err error) {
	if err := Require(actor, record.Admin, ""); err != nil {
		return "", err
	}
	account, e, err := newAccount(actor, strings.TrimSpace(name), rights)
	if err == nil && password != "" {
		account.PasswordHash, err = hashPassword(password)
	}
	if err != nil {
		return "", err
	}
	if err := s.store.AddUser(ctx, account, e); err != nil || password != "" {
		return "", orTaken(err, account.Name)
	}
	return s.PasswordLink(ctx, actor, account.Name)
}

// UpdateUser sets a user's rights and whether they are disabled. Users are never
// deleted, as the audit names them.
func (s *Service) UpdateUser(ctx context.Context, actor record.Actor, name string, edit record.UserEdit) error {
	user, err := s.User(ctx, actor, name)
	if err != nil {
		return err
	}
	if err := checkRights(edit.Rights); err != nil {
		return err
	}
	if err := checkServiceRights(edit.Rights); err != nil && user.Service {
		return err
	}
	next := record.Standing{Rights: edit.Rights, Disabled: user.Disabled}
	if edit.Disabled != nil {
		next.Disabled = *edit.Disabled
	}
	e := actor.Did(record.ChangeUser)
	e.Subject, e.Changes = user.Name, userChanges(user.Standing(), next)
	if len(e.Changes) == 0 {
		return nil
	}
	overtaken := fault.New(fault.Conflict, "someone else has just changed user %q: look at them, and try again", user.Name)
	if edit.Base != nil && len(userChanges(*edit.Base, user.Standing())) > 0 {
		return overtaken
	}
	err = s.store.UpdateUser(ctx, user, next, e)
	switch {
	case errors.Is(err, store.ErrStale):
		return overtaken
	case errors.Is(err, store.ErrLastAdmin):
		return fault.Field("role", "%s is the last admin: make someone else an admin first", user.Name)
	}
	return err
}
