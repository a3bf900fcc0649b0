package delivery

import (
	"context"
	"errors"
	"time"

	"github.com/sluice-gateway/sluice/internal/nacos"
)

const readBackGap = 100 * time.Millisecond

var errNotReadBack = errors.New("the release was sent to Nacos, but reading it back still gives other content")

// swap returns what Nacos holds once that is want, or something that replace declines.
// Nacos's reads lag its writes, and a publish that failed may yet land, so each write
// swaps exactly what was read and checked.
func swap(ctx context.Context, client *nacos.Client, dataID, want string, replace func(held string) (bool, error)) (string, error) {
	var replaced *string
	for {
		held, err := client.Get(ctx, dataID)
		if err != nil && replaced != nil && ctx.Err() != nil {
			return "", errNotReadBack
		}
		if err != nil || held == want {
			return held, err
		}
		if replaced == nil || *replaced != held {
			if ok, err := replace(held); err != nil || !ok {
				return held, err
			}
			if err := client.Publish(ctx, dataID, want, held); err != nil && !errors.Is(err, nacos.ErrConflict) {
				return "", err
			}
			replaced = &held
			continue // not every server lags
		}
		select {
		case <-time.After(readBackGap):
		case <-ctx.Done():
			return "", errNotReadBack
		}
	}
}
