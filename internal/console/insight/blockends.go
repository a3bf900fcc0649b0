package insight

import (
	"cmp"
	"context"
	"slices"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/denylist"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// addBlockEnds fills in when each block ends. It reads that from the live release, as instances do.
func (s *Service) addBlockEnds(ctx context.Context, app record.App, tops ...record.TopKeys) error {
	if !slices.ContainsFunc(tops, func(t record.TopKeys) bool { return len(t.Blocked) > 0 }) {
		return nil
	}
	running, err := s.store.PlansIn(ctx, app.Name, record.Running)
	if err != nil || len(running) == 0 { // which spares most pages the parsing of a release
		return err
	}
	release, err := s.control.LiveRelease(ctx, app)
	if err != nil {
		return err
	}
	return markBlockEnds(release, tops)
}

// markBlockEnds plays the release's ends in turn, and gives each block the time of the first that frees its key.
func markBlockEnds(release wire.Release, tops []record.TopKeys) error {
	set := release.Rules
	limits := make([]*rules.Limit, len(tops))
	for i, top := range tops {
		limits[i], _ = set.Find(top.Rule).(*rules.Limit)
	}
	for _, end := range release.Ends {
		next, renames, err := set.Amend(end.Changes)
		if err != nil {
			return err
		}
		set = next
		for i, l := range limits {
			if l == nil {
				continue
			}
			// A block outlives a limit that goes, so that one is kept as it last was.
			if later, stays := set.Find(cmp.Or(renames[l.Name], l.Name)).(*rules.Limit); stays {
				limits[i] = later
			}
			markFreed(tops[i].Blocked, set, limits[i], end)
		}
	}
	return nil
}

func markFreed(blocks []record.Block, after *rules.Set, l *rules.Limit, end wire.End) {
	keys := make([]wire.KeyCount, len(blocks))
	for i, block := range blocks {
		keys[i].KeyID = block.KeyID
	}
	left, _ := denylist.Blocks(after, l, keys, 0)
	for i, block := range blocks {
		denied := slices.ContainsFunc(left, func(b record.Block) bool { return b.KeyID == block.KeyID })
		if !denied && block.Until.IsZero() {
			blocks[i].Until = end.At
		}
	}
}
