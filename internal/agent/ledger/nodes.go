package ledger

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/redis/rueidis"

	"github.com/sluice-gateway/sluice/internal/engine"
)

const (
	surveyEvery = 500 * time.Millisecond
	// surveyWithin is as long as the engine waits for a call.
	surveyWithin = 300 * time.Millisecond
)

var errNoNode = errors.New("no node of the Redis Cluster answers")

// nodes knows which nodes of a Redis Cluster do not answer, so that a call for one of
// their keys fails at once, and no request waits for it.
type nodes struct {
	mu      sync.RWMutex
	ranges  []slotRange
	failing map[string]error // by address
}

type slotRange struct {
	first, last int64
	primary     string
}

// check returns why key's node is failing, or nil.
func (n *nodes) check(client rueidis.Client, key string) error {
	n.mu.RLock()
	defer n.mu.RUnlock()
	if len(n.failing) == 0 {
		return nil
	}
	command := client.B().Get().Key(key).Build()
	slot, answering := int64(command.Slot()), false
	var failure error
	for _, r := range n.ranges {
		err := n.failing[r.primary]
		answering = answering || err == nil
		if err != nil && r.first <= slot && slot <= r.last {
			failure = fmt.Errorf("%w: node %s: %w", engine.ErrPartlyAway, r.primary, err)
		}
	}
	if !answering {
		return errNoNode
	}
	return failure
}

func (n *nodes) watch(ctx context.Context, client rueidis.Client) {
	for {
		n.survey(ctx, client)
		select {
		case <-time.After(surveyEvery):
		case <-ctx.Done():
			return
		}
	}
}

// survey asks every node for the slots, which shows whether it answers too.
func (n *nodes) survey(ctx context.Context, client rueidis.Client) {
	ctx, cancel := context.WithTimeout(ctx, surveyWithin)
	defer cancel()
	var (
		asking  sync.WaitGroup
		mu      sync.Mutex // guards the two below
		ranges  []slotRange
		failing = map[string]error{}
	)
	for address, node := range client.Nodes() {
		asking.Go(func() {
			found, err := slotRanges(ctx, node, address)
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				failing[address] = err
			} else if len(found) > len(ranges) {
				ranges = found
			}
		})
	}
	asking.Wait()
	n.mu.Lock()
	defer n.mu.Unlock()
	if ranges != nil {
		n.ranges = ranges
	}
	n.failing = failing
}

func slotRanges(ctx context.Context, node rueidis.Client, address string) ([]slotRange, error) {
	reply, err := node.Do(ctx, node.B().ClusterSlots().Build()).ToAny()
	slots, _ := reply.([]any)
	var ranges []slotRange
	for _, slot := range slots {
		fields, _ := slot.([]any) // first, last, and then [host, port, …] of the primary and each replica
		if len(fields) < 3 {
			continue
		}
		primary, _ := fields[2].([]any)
		if len(primary) < 2 {
			continue
		}
		first, _ := fields[0].(int64)
		last, _ := fields[1].(int64)
		host, _ := primary[0].(string)
		port, _ := primary[1].(int64)
		if host == "" { // the same as the node that was asked
			host, _, _ = net.SplitHostPort(address)
		}
		ranges = append(ranges, slotRange{first, last, net.JoinHostPort(host, strconv.FormatInt(port, 10))})
	}
	return ranges, err
}
