package alert

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/auth"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// hidden stands for a secret.
const hidden = "***"

const maxURL = 2000

var (
	isChannelName = record.Text(`[\pL\pN][\pL\pN\pM._-]*`, 60)
	isShortText   = record.Text(`\PC*`, 500)
)

// Channels lists the channels for whoever may edit an alert. Only an admin of all
// apps is told more than their names and kinds.
func (s *Service) Channels(ctx context.Context, actor record.Actor) ([]record.Channel, error) {
	if !actor.CanSomewhere(record.Editor) {
		return nil, auth.Require(actor, record.Editor, "")
	}
	channels, err := s.store.Channels(ctx)
	if !actor.Can(record.Admin, "") {
		for i, c := range channels {
			channels[i] = record.Channel{Name: c.Name, Kind: c.Kind, Language: c.Language}
		}
	}
	return channels, err
}

func (s *Service) endpoint(ctx context.Context, actor record.Actor, name string) (store.Endpoint, error) {
	if err := auth.Require(actor, record.Admin, ""); err != nil {
		return store.Endpoint{}, err
	}
	channel, err := s.store.Endpoint(ctx, name)
	return channel, channelError(err, name)
}

func channelError(err error, name string) error {
	switch {
	case errors.Is(err, store.ErrNotFound):
		return fault.New(fault.NotFound, "there is no channel %q", name)
	case errors.Is(err, store.ErrExists):
		return fault.Field("name", "there already is a channel %q", name).WithKind(fault.Conflict)
	case errors.Is(err, store.ErrStale):
		return fault.New(fault.Conflict, "someone has changed the channel %q meanwhile, so nothing was saved; the audit says what", name)
	case errors.Is(err, store.ErrInUse):
		return fault.New(fault.Conflict, "alerts still send to %q: take it out of them first", name)
	}
	return err
}

// AddChannel adds a channel.
func (s *Service) AddChannel(ctx context.Context, actor record.Actor, edit record.ChannelEdit) error {
	if err := auth.Require(actor, record.Admin, ""); err != nil {
		return err
	}
	return s.saveChannel(ctx, actor.Did(record.AddChannel), store.Endpoint{}, edit)
}

// ChangeChannel changes a channel's language, URL or secret.
func (s *Service) ChangeChannel(ctx context.Context, actor record.Actor, name string, edit record.ChannelEdit) error {
	old, err := s.endpoint(ctx, actor, name)
	if err != nil {
		return err
	}
	if cmp.Or(edit.Name, old.Name) != old.Name || cmp.Or(edit.Kind, old.Kind) != old.Kind {
		return fault.New(fault.Invalid, "a channel keeps its name and kind: add another instead")
	}
	if edit.Revision != 0 && edit.Revision != old.Revision {
		return channelError(store.ErrStale, name)
	}
	return s.saveChannel(ctx, actor.Did(record.ChangeChannel), old, edit)
}

func (s *Service) saveChannel(ctx context.Context, e record.AuditEntry, old store.Endpoint, edit record.ChannelEdit) error {
	next := old
	next.Name, next.Kind = cmp.Or(old.Name, strings.TrimSpace(edit.Name)), cmp.Or(old.Kind, folded(edit.Kind))
	next.Language, next.URL = cmp.Or(folded(edit.Language), old.Language, "en"), cmp.Or(strings.TrimSpace(edit.URL), old.URL)
	if edit.Secret != nil {
		next.Secret = strings.TrimSpace(*edit.Secret)
	}
	if err := checkChannel(next); err != nil || next == old {
		return err
	}
	e.Subject = next.Name
	e.Changes = changes(object{"kind": string(old.Kind), "language": old.Language}, object{"kind": string(next.Kind), "language": next.Language})
	e.Changes = append(append(e.Changes, secretChange("url", old.URL, next.URL)...), secretChange("secret", old.Secret, next.Secret)...)
	return channelError(s.store.SaveEndpoint(ctx, next, e), next.Name)
}

func folded[S ~string](word S) S { return S(strings.ToLower(strings.TrimSpace(string(word)))) }

func secretChange(field, was, is string) []rules.Change {
	if was == is {
		return nil
	}
	mask := func(secret string) any {
		if secret == "" {
			return nil
		}
		return hidden
	}
	return []rules.Change{{Field: field, Old: mask(was), New: mask(is)}}
}

func checkChannel(c store.Endpoint) error {
	address, err := url.Parse(c.URL)
	service, known := services[c.Kind]
	switch {
	case !isChannelName(c.Name):
		return fault.Field("name", "a channel's name is up to 60 letters, digits and . _ -")
	case !known:
		return fault.Field("kind", "the kind must be webhook, slack, dingtalk, feishu, wecom or alertmanager")
	case c.Language != "en" && c.Language != chinese:
		return fault.Field("language", "the language must be en or zh")
	case err != nil || address.Hostname() == "" || address.Scheme != "http" && address.Scheme != "https" || len(c.URL) > maxURL:
		return fault.Field("url", "give the whole URL, from https:// or http://, in at most %d bytes", maxURL)
	case c.Secret != "" && !service.takesSecret:
		return fault.Field("secret", "%s signs nothing: its URL is its only secret", c.Kind)
	case c.Kind == record.Alertmanager && c.Secret != "" && address.User != nil:
		return fault.Field("secret", "give either a bearer token as the secret, or a user and password in the URL")
	case !isShortText(c.Secret):
		return fault.Field("secret", "a secret is one line of up to 500 characters")
	}
	return nil
}

// DeleteChannel deletes a channel that no alert sends to.
func (s *Service) DeleteChannel(ctx context.Context, actor record.Actor, name string) error {
	if err := auth.Require(actor, record.Admin, ""); err != nil {
		return err
	}
	e := actor.Did(record.DeleteChannel)
	e.Subject = name
	return channelError(s.store.DeleteChannel(ctx, name, e), name)
}

// TestChannel sends a message now, once, and returns why it was not taken.
func (s *Service) TestChannel(ctx context.Context, actor record.Actor, name string) error {
	channel, err := s.endpoint(ctx, actor, name)
	if err != nil {
		return err
	}
	event := record.Event{ID: rand.Text(), Type: record.Tested, Time: time.Now().UTC(), Text: testPhrase.in(channel.Language, actor.Name)}
	why := ""
	if _, failed := s.post(ctx, channel, []store.Message{{Event: event}}); failed != nil {
		why = failed.why
	}
	e := actor.Did(record.TestChannel)
	e.Subject = name
	if err := s.store.RecordTest(ctx, channel.ID, why, e); err != nil || why == "" {
		return err
	}
	return fault.New(fault.Unavailable, "%s did not take the message: %s", name, why)
}

// NoticeChannels names the channels that hear of one-off events in an app, such as an override.
func (s *Service) NoticeChannels(ctx context.Context, actor record.Actor, app string) ([]string, error) {
	if err := auth.Require(actor, record.Viewer, app); err != nil {
		return nil, err
	}
	return s.store.NoticeChannels(ctx, app)
}
