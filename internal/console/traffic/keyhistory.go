package traffic

import (
	"cmp"
	"context"
	"slices"

	"github.com/sluice-gateway/sluice/internal/api/record"
)

// KeyHistory returns a rule's keys in p, oldest first, in the steps that they are kept in.
func (s *Service) KeyHistory(ctx context.Context, appID int64, rule string, p record.Period) ([]record.KeyStretch, error) {
	rows, err := s.keyRows(ctx, appID, []string{rule}, p.From.Unix(), p.To.Unix())
	if err != nil {
		return nil, err
	}
	sums := keySums{}
	for _, row := range rows {
		if err := readKeys(row.Data, sums.at(keyStretch{start: row.Start, step: row.Step})); err != nil {
			return nil, err
		}
	}
	all := make([]record.KeyStretch, 0, len(sums))
	for at, sum := range sums {
		all = append(all, record.KeyStretch{Start: at.start, Step: at.step, RuleKeys: sum.Ranked()})
	}
	slices.SortFunc(all, func(a, b record.KeyStretch) int { return cmp.Compare(a.Start, b.Start) })
	return all, nil
}
