package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"time"
)

// patience is how long a buyer waits. A later answer is worth nothing.
const patience = time.Second

// A crowd sends orders at a multiple of the service's capacity, each from an address and
// an account, and for an item, picked among so many.
type crowd struct {
	name                       string
	load                       float64
	addresses, accounts, items int
}

const many = 20_000

var (
	honest = &crowd{"honest buyers", 0.7, many, many, many}
	crowds = []*crowd{
		honest,
		{"4 flooding IPs", 2, 4, many, many},
		{"10 scripted accounts", 1, many, 10, many},
		{"one hot item", 1.3, many, many, 1},
	}
)

type order struct {
	*crowd
	due                    time.Duration
	gateway                int
	address, account, item string
}

// plan returns the incident's orders by time. Each crowd's arrive at random, and no
// order tells its crowd but by what it repeats.
func plan(capacity float64) (orders []order) {
	random := rand.New(rand.NewPCG(1, 1))
	for i, c := range crowds {
		pick := func(among int) int { return i*many + random.IntN(among) }
		gap := func() time.Duration {
			return time.Duration(random.ExpFloat64() / (c.load * capacity) * float64(time.Second))
		}
		for due := gap(); stageAt(due) < len(stages); due += gap() {
			address := pick(c.addresses)
			orders = append(orders, order{
				c, due, random.IntN(gateways), fmt.Sprintf("198.%d.%d.%d", 18+address>>16, byte(address>>8), byte(address)),
				fmt.Sprint("user-", pick(c.accounts)), fmt.Sprint("item-", pick(c.items)),
			})
		}
	}
	slices.SortFunc(orders, func(a, b order) int { return cmp.Compare(a.due, b.due) })
	return orders
}

// The fates of an order, besides the name of a rule that refused it.
const (
	served   = "served"
	timedOut = "timed out"
	failed   = "failed"
)

type outcome struct {
	order
	fate string
	// Both run from when the order was due, so a generator that falls behind hides nothing.
	sentAfter, took time.Duration
}

// waited counts a gateway's timeout as no answer.
func (o outcome) waited() time.Duration {
	if o.fate == timedOut {
		return patience
	}
	return o.took
}

// send sends each order when it is due, whatever has become of the earlier ones.
func send(orders []order, urls []string, began time.Time) []outcome {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1024}}
	defer client.CloseIdleConnections()
	outcomes := make([]outcome, len(orders))
	var buyers sync.WaitGroup
	for i, o := range orders {
		due := began.Add(o.due)
		time.Sleep(time.Until(due))
		buyers.Go(func() {
			ctx, cancel := context.WithDeadline(context.Background(), due.Add(patience))
			defer cancel()
			sentAfter := time.Since(due)
			fate := o.place(ctx, client, urls[o.gateway])
			took := time.Since(due)
			if took >= patience {
				fate = timedOut
			}
			outcomes[i] = outcome{o, fate, sentAfter, took}
		})
	}
	buyers.Wait()
	return outcomes
}

func (o order) place(ctx context.Context, client *http.Client, url string) (fate string) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url+"/order/"+o.item, nil)
	if err != nil {
		return failed
	}
	request.Header = http.Header{"X-Forwarded-For": {o.address}, "X-User-Id": {o.account}}
	answer, err := client.Do(request)
	if err != nil {
		return failed
	}
	defer answer.Body.Close()
	body, err := io.ReadAll(answer.Body)
	switch {
	case err == nil && answer.StatusCode == http.StatusOK:
		return served
	case answer.StatusCode == http.StatusGatewayTimeout:
		return timedOut
	case string(body) == envoyRefusal:
		return adaptive
	}
	return cmp.Or(answer.Header.Get(reasonHeader), failed)
}
