package nacos

import (
	"context"
	"time"

	"github.com/nacos-group/nacos-sdk-go/v2/common/remote/rpc/rpc_request"
)

// These are shortened for tests.
const (
	RejoinTime    = 3 * time.Second
	AskAgainAfter = 5 * time.Second
)

func init() { rejoinTime, askAgainAfter = RejoinTime, AskAgainAfter }

// PublishUnchecked leaves it to the server to refuse a bad data ID.
func (c *Client) PublishUnchecked(ctx context.Context, dataID string) error {
	return c.config.call(ctx, rpc_request.NewConfigPublishRequest(c.group, dataID, c.namespace, "{}", ""), nil)
}

// DropNaming ends the naming connection, as a fault in the network would.
func (c *Client) DropNaming() { c.naming.live().end() }

// Usable is usable.
var Usable = usable
