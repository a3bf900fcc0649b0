package traffic

import (
	"cmp"
	"context"
	"slices"

	"github.com/sluice-gateway/sluice/internal/api/record"
)

// Sample is Read of one series in at most so many stretches: minutes of seconds, or hours of
// minutes. If more had traffic, it takes them evenly from the lowest load to the highest.
func (s *Service) Sample(ctx context.Context, appID int64, p record.Period, series record.Series, stretches int) (_ []record.Point, sampled bool, _ error) {
	t, _, _ := s.tierOf(p)
	coarse, err := s.Read(ctx, appID, InSteps(p.From, p.To, t.span), []record.Series{series})
	if err != nil {
		return nil, false, err
	}
	all := coarse[0]
	slices.SortStableFunc(all, func(a, b record.Point) int { return cmp.Compare(a.PeakPass, b.PeakPass) })
	var starts []int64
	// Each pick leaves enough below it for those still to come.
	for left, below := min(stretches, len(all)), len(all); left > 0; left-- {
		lowest, highest := all[0].PeakPass, all[len(all)-1].PeakPass
		load := lowest + (highest-lowest)*int64(left-1)/int64(stretches-1)
		at, _ := slices.BinarySearchFunc(all, load, func(p record.Point, load int64) int { return cmp.Compare(p.PeakPass, load) })
		below = max(min(at, below-1), left-1)
		starts = append(starts, all[below].Time.Unix())
	}
	lines, err := s.fetch(ctx, appID, p, []record.Series{series}, starts)
	if err != nil {
		return nil, false, err
	}
	points, err := lines[0].points(p)
	return points, len(all) > stretches, err
}
