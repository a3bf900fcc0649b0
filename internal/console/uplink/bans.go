package uplink

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

const (
	// maxBanText is above the longest identity, name or shown key that an instance sends.
	maxBanText  = 512
	banPatience = 8 * time.Second
)

// storeBans stores those that began on the instance, whose clock is ahead by so many ms.
func (c *Conn) storeBans(ctx context.Context, bans []wire.Ban, ahead int64) error {
	if len(bans) > wire.BansPerMessage {
		return fault.New(fault.Malformed, "a message can hold at most %d bans", wire.BansPerMessage)
	}
	var sound []wire.Ban
	for _, ban := range bans {
		ban = ban.Shifted(-ahead)
		if isSound(ban) {
			sound = append(sound, ban)
		}
	}
	if len(sound) == 0 {
		return nil
	}
	return c.service.store.PutBans(ctx, c.app.ID, sound)
}

// bansToSend returns those that the instance has not been sent, and its own. newest is the seq of the app's last.
func (c *Conn) bansToSend(ctx context.Context, up *wire.Up, newest, ahead int64) (bans []wire.Ban, err error) {
	wanted := len(up.Bans) > 0 || up.WantsBans || up.Hello != nil
	if wanted && newest > c.sentBans {
		news, err := c.service.bansAfter(ctx, c.app.ID, c.sentBans, newest)
		if err != nil {
			return nil, err
		}
		c.sentBans = news.last
		for _, ban := range news.bans {
			bans = append(bans, ban.Shifted(ahead))
		}
	}
	// Its own come back as a receipt, even those that were not stored.
	for _, ban := range up.Bans {
		ban.Key = ""
		bans = append(bans, ban)
	}
	return bans, nil
}

// banNews are shared between connections, so nothing changes them.
type banNews struct {
	bans []wire.Ban
	last int64 // the seq from which to go on
}

// bansAfter reads once for all the instances that ask the same, as an app's do when one flush answers them.
func (s *Service) bansAfter(ctx context.Context, appID, seq, newest int64) (banNews, error) {
	read, err, _ := s.banReads.Do(fmt.Sprint(appID, seq, newest), func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), banPatience) // the others must not fail because the first has left
		defer cancel()
		bans, last, err := s.store.BansAfter(ctx, appID, seq)
		if len(bans) < wire.BansPerMessage { // any others up to the newest have ended
			last = max(last, newest)
		}
		return banNews{bans, last}, err
	})
	return read.(banNews), err
}

// isSound holds for what an instance of ours sends. Only a person lifts a ban.
func isSound(ban wire.Ban) bool {
	text := ban.Rule + ban.Count + ban.Key
	soon := time.Now().Add(time.Minute)
	timely := ban.Since < soon.UnixMilli() && ban.Until < soon.Add(time.Duration(rules.MaxBan)).UnixMilli()
	return !ban.Lifted && timely && len(text) <= maxBanText && !strings.Contains(text, "\x00")
}
