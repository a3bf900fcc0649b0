package insight

import (
	"context"
	"slices"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
)

// TokensToRenew returns every token that is in use and expires soon. It checks no rights.
func (s *Service) TokensToRenew(ctx context.Context) ([]record.Token, error) {
	tokens, err := s.store.Tokens(ctx)
	now := time.Now()
	return slices.DeleteFunc(tokens, func(t record.Token) bool { return !t.NeedsRenewal(now) }), err
}

// tokenTroubles are about the tokens of apps, as a trouble belongs to one.
func tokenTroubles(toRenew []record.Token) (all []record.Trouble) {
	for _, token := range toRenew {
		if token.App != "" {
			expiry := token.Expires.UTC().Format(time.RFC3339)
			all = append(all, record.Trouble{App: token.App, Condition: record.TokenExpiring, Subject: token.Name, Detail: expiry})
		}
	}
	return all
}
