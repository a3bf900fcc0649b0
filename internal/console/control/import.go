package control

import (
	"context"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/convert"
	"github.com/sluice-gateway/sluice/internal/rules/foreign"
)

// Import converts a file into the Change that lays its rules over an app's, name
// by name. The result has the findings, with or without an error.
func (s *Service) Import(ctx context.Context, actor record.Actor, app string, file foreign.File, opts convert.Options) (Change, convert.Result, error) {
	live, err := s.Rules(ctx, actor, app, Live)
	if err != nil && !fault.Is(err, fault.NotFound) {
		return Change{}, convert.Result{}, err
	}
	opts.Existing = live.Set
	result, err := foreign.Import(file, opts)
	return edit(record.Import, func(base *rules.Set) (draft, error) { return draft{set: base.Overlay(result.Set)}, nil }), result, err
}
