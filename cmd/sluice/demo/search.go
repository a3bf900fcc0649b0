package demo

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"
)

// Search takes 50 queries a second. Scrapers ask for more than that during part of each
// minute, and in every other minute the index is half as fast, so no fixed limit would be right.
const (
	searchWorkers = 6
	searchTime    = 120 * time.Millisecond
	searchRate    = 15.0 // from buyers
	scrapeRate    = 90.0
	scrapers      = 3
	scrapeFrom    = 10 * time.Second
	scrapeUntil   = 50 * time.Second
)

func search(opened time.Time) http.HandlerFunc {
	workers := make(chan struct{}, searchWorkers)
	return func(w http.ResponseWriter, r *http.Request) {
		select {
		case workers <- struct{}{}:
			defer func() { <-workers }()
		case <-r.Context().Done():
			return
		}
		typical := searchTime
		if time.Since(opened)/time.Minute%2 == 1 {
			typical *= 2
		}
		work(r.Context(), typical)
		answer(w, map[string]any{"items": []int{hotItem}})
	}
}

// nextSearch is nextVisit for the searches of buyers and scrapers.
func nextSearch(random *rand.Rand, at time.Duration) (visit, time.Duration) {
	rate := searchRate
	if second := at % time.Minute; scrapeFrom <= second && second < scrapeUntil {
		rate += scrapeRate
	}
	user := fmt.Sprint("buyer-", random.IntN(400))
	if random.Float64()*rate > searchRate {
		user = fmt.Sprint("scraper-", 1+random.IntN(scrapers))
	}
	gap := time.Duration(random.ExpFloat64() / rate * float64(time.Second))
	return visit{http.MethodGet, "/shop/search?q=sneakers", user}, gap
}
