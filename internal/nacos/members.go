package nacos

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nacos-group/nacos-sdk-go/v2/model"
)

// askAgainAfter spares the server a user who may only read, as each refusal costs it a login.
var askAgainAfter = time.Minute

const (
	// listingTime is how long a new member waits to be listed, before it counts the others without that.
	// Alibaba's server shows a new instance only with its next push.
	listingTime = 1500 * time.Millisecond
	listingPoll = 100 * time.Millisecond

	apartKey = "apart"
)

var errNotListed = errors.New("it has registered, but is not listed")

// Join returns at once, and keeps the client among the members of service, in the configuration's group,
// until it closes. label is for people who look at the list, and isApart is a mark for the other members. Join calls
// counted, one call at a time, every few seconds and at each change: with the number of members, this one included,
// or 0 if that cannot be read; with how many others have the mark; and with an error unless they can count this one too.
func (c *Client) Join(service, label string, isApart bool, counted func(members, apart int, err error)) error {
	k, err := serviceKey(c.group, service)
	if err != nil {
		return err
	}
	// Nacos tells instances apart by address, and members may have none, or all listen on 0.0.0.0:8080.
	host := strings.ToLower(rand.Text()) + ".invalid"
	m := &member{
		serviceList: serviceList{Client: c, service: k},
		self:        ephemeral(host, 1, map[string]string{"instance": label, apartKey: strconv.FormatBool(isApart)}),
		counted:     counted,
	}
	c.naming.followReporting(context.Background(), k, m.count, func(err error) { counted(0, 0, err) })
	return nil
}

// member is a client's place in a service whose instances count one another.
type member struct {
	serviceList
	self    model.Instance
	counted func(members, apart int, err error)

	askedOn  *session // to be listed
	askedAt  time.Time
	denied   error // the answer, if the user may not register
	isListed bool  // at the last count
}

func (m *member) count(ctx context.Context, s *session) error {
	if s != m.askedOn || m.shouldAskAgain() {
		if err := m.register(ctx, s); err != nil {
			return err
		}
	}
	members, apart, err := m.readMembers(ctx, s)
	for err == nil && !m.isListed && m.denied == nil && time.Since(m.askedAt) < listingTime {
		time.Sleep(listingPoll)
		members, apart, err = m.readMembers(ctx, s)
	}
	switch {
	case err != nil:
		return err
	case m.denied != nil:
		m.counted(members, apart, m.denied)
	case m.isListed:
		m.counted(members, apart, nil)
	default:
		m.counted(members, apart, errNotListed)
	}
	return nil
}

// readMembers counts this one too, listed or not.
func (m *member) readMembers(ctx context.Context, s *session) (members, apart int, err error) {
	hosts, err := m.read(ctx, s)
	if err != nil {
		return 0, 0, err
	}
	isApart := map[string]bool{} // by address
	for _, h := range hosts {
		isApart[h.Ip] = h.Metadata[apartKey] == "true"
	}
	_, m.isListed = isApart[m.self.Ip]
	isApart[m.self.Ip] = false
	for _, marked := range isApart {
		if marked {
			apart++
		}
	}
	return len(isApart), apart, nil
}

func (m *member) shouldAskAgain() bool {
	if m.denied != nil {
		return time.Since(m.askedAt) >= askAgainAfter
	}
	return !m.isListed && time.Since(m.askedAt) >= pollEvery
}

// register does not fail for a user who may only read, and so can still count the others.
func (m *member) register(ctx context.Context, s *session) error {
	err := m.naming.callOn(ctx, s, m.instanceRequest(registerInstance, m.service, m.self), nil)
	r, isRefusal := errors.AsType[*refusal](err)
	switch {
	case err == nil:
		m.denied = nil
	case isRefusal && r.code == codeForbidden && r.login == nil:
		m.denied = fmt.Errorf("cannot register in service %s of group %s: %w", m.service.name, m.service.group, err)
	default:
		return err
	}
	m.askedOn, m.askedAt = s, time.Now()
	return nil
}
