package client

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
)

const waitPoll = 200 * time.Millisecond

// Await waits until the release is in Nacos, if there is one, and in force on every instance that has not stopped.
// Unless allowLost, a lost instance counts too, as it may still be serving the old rules, and there must be an instance.
func (c *Client) Await(ctx context.Context, app string, version int64, patience time.Duration, allowLost bool) (record.Delivery, error) {
	for deadline := time.Now().Add(patience); ; {
		releases, err := c.History(ctx, app, "", 1)
		if err != nil {
			return record.Delivery{}, err
		}
		if len(releases) == 0 || releases[0].Version != version {
			return record.Delivery{}, fmt.Errorf("version %d was replaced before it was seen in force everywhere", version)
		}
		d := releases[0].Delivery
		done, err := c.hasArrived(ctx, app, d, allowLost)
		if done || err != nil {
			return d, err
		}
		if time.Now().After(deadline) {
			return d, fmt.Errorf("after %s, version %d is stored but %s", patience, version, shortfallText(d))
		}
		time.Sleep(waitPoll)
	}
}

// reachedAllButLost also holds for an app that has no instance.
func reachedAllButLost(d record.Delivery) bool {
	return (d.Nacos == record.NacosOff || d.Nacos == record.NacosPublished) && d.Applied+d.Lost == d.Instances
}

func (c *Client) hasArrived(ctx context.Context, app string, d record.Delivery, allowLost bool) (bool, error) {
	switch {
	case !reachedAllButLost(d):
		return false, nil
	case allowLost:
		return true, nil
	case d.Instances == 0 && d.Nacos == record.NacosPublished:
		// Java instances need not report to the console, so Nacos is as far as their release can be followed.
		return c.isBound(ctx, app)
	default:
		return d.Applied > 0 && d.Lost == 0, nil
	}
}

func (c *Client) isBound(ctx context.Context, app string) (bool, error) {
	_, err := c.Sentinel(ctx, app)
	if RefusedWith(err, http.StatusNotFound) {
		return false, nil
	}
	return err == nil, err
}

// shortfallText says why a release has not arrived, and what can be done.
func shortfallText(d record.Delivery) string {
	switch {
	case !reachedAllButLost(d):
		return "not everywhere: " + DeliveryText(d)
	case d.Instances == 0:
		return "not known to be in force: " + AwaitedText(d) + "\n--allow-lost goes without an instance"
	default:
		return "not everywhere: " + DeliveryText(d) +
			"\na lost instance may still serve the old rules; `sluice status` names it, and --allow-lost goes without it"
	}
}

// AwaitedText says what is known of a release that Await has returned.
func AwaitedText(d record.Delivery) string {
	switch {
	case d.Instances > 0:
		return DeliveryText(d)
	case d.Nacos == record.NacosPublished:
		return "no instance of the app is connected; the release is in Nacos, but the console cannot see whether any instance reads it there"
	default:
		return "no instance of the app is connected, so none has the release"
	}
}
