package uplink

import (
	"context"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// maxBanText is above the longest identity, name or shown key that an instance sends.
const maxBanText = 512

// exchangeBans stores the instance's bans, and returns them with all that it has not been sent. skew is in seconds.
func (c *Conn) exchangeBans(ctx context.Context, up *wire.Up, skew int64) ([]wire.Ban, error) {
	if len(up.Bans) == 0 && !up.WantsBans && up.Hello == nil {
		return nil, nil
	}
	if len(up.Bans) > wire.BansPerMessage {
		return nil, fault.New(fault.Malformed, "a message can hold at most %d bans", wire.BansPerMessage)
	}
	ahead := skew * time.Second.Milliseconds()
	var sound []wire.Ban
	for _, ban := range up.Bans {
		ban = ban.Shifted(-ahead)
		if isSound(ban) {
			sound = append(sound, ban)
		}
	}
	if len(sound) > 0 {
		if err := c.service.store.PutBans(ctx, c.app.ID, sound); err != nil {
			return nil, err
		}
	}
	news, last, err := c.service.store.BansAfter(ctx, c.app.ID, c.sentBans)
	if err != nil {
		return nil, err
	}
	c.sentBans = last
	for i := range news {
		news[i] = news[i].Shifted(ahead)
	}
	// Its own come back as a receipt, even those that were not stored.
	for _, ban := range up.Bans {
		ban.Key = ""
		news = append(news, ban)
	}
	return news, nil
}

// isSound holds for what an instance of ours sends. Only a person lifts a ban.
func isSound(ban wire.Ban) bool {
	text := ban.Rule + ban.Count + ban.Key
	soon := time.Now().Add(time.Minute)
	timely := ban.Since < soon.UnixMilli() && ban.Until < soon.Add(time.Duration(rules.MaxBan)).UnixMilli()
	return !ban.Lifted && timely && len(text) <= maxBanText && !strings.Contains(text, "\x00")
}
