package demo

import (
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"
)

// The crowd swells and thins between two rates a second, and one account
// scripts orders for part of each minute.
const (
	quietRate, peakRate = 25.0, 95.0
	crowdCycle          = 2 * time.Minute
	scriptRate          = 12.0
	scriptFor           = 20 * time.Second
	hotItem             = 42
	maxWaiting          = 64 // visits beyond these are skipped, should the gateway stall
)

type visit struct{ method, path, user string }

// nextVisit draws a visit for the given time since the shop opened, and the
// pause before the one after it.
func nextVisit(random *rand.Rand, at time.Duration) (visit, time.Duration) {
	swell := (1 + math.Sin(2*math.Pi*at.Seconds()/crowdCycle.Seconds())) / 2
	crowd, script := quietRate+(peakRate-quietRate)*swell, 0.0
	if at%time.Minute < scriptFor {
		script = scriptRate
	}
	gap := time.Duration(random.ExpFloat64() / (crowd + script) * float64(time.Second))

	user, item := fmt.Sprint("buyer-", random.IntN(400)), 100+random.IntN(300)
	if random.Float64() < 0.2+0.2*swell { // it is the hot item that draws the crowd
		item = hotItem
	}
	switch draw := random.Float64() * (crowd + script) / crowd; {
	case draw < 0.78:
		return visit{http.MethodGet, fmt.Sprint("/shop/items/", item), user}, gap
	case draw < 0.86:
		return visit{http.MethodGet, fmt.Sprint("/shop/orders/", 1+random.IntN(1000)), user}, gap
	case draw >= 1:
		user, item = "sneaker-bot", hotItem
	}
	return visit{http.MethodPost, fmt.Sprint("/shop/orders?item=", item), user}, gap
}

// sendVisits returns once ctx has ended and the last visit is over.
func sendVisits(ctx context.Context, gatewayURL string, opened time.Time, next func(*rand.Rand, time.Duration) (visit, time.Duration)) {
	client := &http.Client{
		Transport: &http.Transport{MaxIdleConnsPerHost: maxWaiting},
		Timeout:   5 * time.Second,
		// An edited rule may redirect, and these buyers stay on the gateway.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	defer client.CloseIdleConnections()
	var visits errgroup.Group
	visits.SetLimit(maxWaiting)
	random := rand.New(rand.NewPCG(uint64(opened.UnixNano()), 0))
	for open := true; open; {
		v, gap := next(random, time.Since(opened))
		visits.TryGo(func() error { return v.send(context.WithoutCancel(ctx), client, gatewayURL) })
		open = pause(ctx, gap)
	}
	_ = visits.Wait() // the charts tell how the visits went
}

func (v visit) send(ctx context.Context, client *http.Client, gatewayURL string) error {
	request, err := http.NewRequestWithContext(ctx, v.method, gatewayURL+v.path, nil)
	if err != nil {
		return err
	}
	request.Header.Set("X-User-Id", v.user)
	answer, err := client.Do(request)
	if err != nil {
		return err
	}
	_, _ = io.Copy(io.Discard, answer.Body) // so that the connection is kept
	return answer.Body.Close()
}
