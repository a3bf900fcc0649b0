package ledger

import (
	"context"
	_ "embed"
	"encoding/json"
	"strconv"
	"time"

	"github.com/redis/rueidis"

	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/wire"
)

//go:embed bans.lua
var bansLua string

var bansScript = rueidis.NewLuaScript(bansLua)

// ExchangeBans implements engine.BanBoard.
func (l *ledger) ExchangeBans(ctx context.Context, own []wire.Ban, keep time.Duration, after int64) ([]wire.Ban, int64, error) {
	args := []string{whole(after), whole(keep.Milliseconds()), whole(wire.MaxBans), whole(engine.BansPerPost)}
	for _, ban := range own {
		text, _ := json.Marshal(ban) // it is plain data
		args = append(args, string(text))
	}
	reply, err := l.exec(ctx, bansScript, []string{l.prefix + ":bans"}, args)
	if err != nil {
		return nil, after, err
	}
	texts, err := reply.AsStrSlice()
	if err != nil {
		return nil, after, err
	}
	var news []wire.Ban
	for ; len(texts) >= 2; texts = texts[2:] {
		var ban wire.Ban
		if json.Unmarshal([]byte(texts[0]), &ban) == nil {
			news = append(news, ban)
		}
		score, _ := strconv.ParseFloat(texts[1], 64) // Redis wrote it
		after = int64(score)
	}
	return news, after, nil
}
