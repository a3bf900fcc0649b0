package demo

import (
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/sluice-gateway/sluice/guard"
)

// The bank fails for a while in each cycle, so that a breaker has work to do.
const (
	bankCycle  = 3 * time.Minute
	bankFailAt = 70 * time.Second
	bankFailed = 15 * time.Second
)

func catalogue(opened time.Time) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /search", search(opened))
	mux.HandleFunc("GET /items/{id}", func(w http.ResponseWriter, r *http.Request) {
		work(r.Context(), 3*time.Millisecond)
		answer(w, map[string]any{"item": r.PathValue("id"), "inStock": true})
	})
	return mux
}

func orderService(g *guard.Guard, opened time.Time) http.Handler {
	var orders atomic.Int64
	charge := guard.Call[string]{
		Resource: "bank.charge",
		Fallback: func(context.Context, error) (string, error) { return "to be charged later", nil },
	}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /orders", func(w http.ResponseWriter, r *http.Request) {
		item := r.URL.Query().Get("item")
		order, err := guard.Do(r.Context(), g, "stock.reserve", func(ctx context.Context) (int64, error) {
			work(ctx, 8*time.Millisecond)
			return orders.Add(1), nil
		}, item)
		if refusal, refused := errors.AsType[*guard.Refusal](err); refused {
			refusal.ServeHTTP(w, r)
			return
		}
		payment, _ := charge.Do(r.Context(), g, func(ctx context.Context) (string, error) { // the fallback never fails
			work(ctx, 40*time.Millisecond)
			if at := time.Since(opened) % bankCycle; at > bankFailAt && at < bankFailAt+bankFailed {
				return "", errors.New("the bank is unavailable")
			}
			return "paid", nil
		})
		answer(w, map[string]any{"order": order, "item": item, "payment": payment})
	})
	mux.HandleFunc("GET /orders/{id}", func(w http.ResponseWriter, r *http.Request) {
		work(r.Context(), 10*time.Millisecond)
		answer(w, map[string]any{"order": r.PathValue("id"), "state": "packing"})
	})
	return g.Middleware(mux)
}

// work takes about as long as typical, with the long tail that real work has.
func work(ctx context.Context, typical time.Duration) {
	pause(ctx, time.Duration(float64(typical)*(1+rand.ExpFloat64())/2))
}

// pause reports whether d passed before ctx ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

func answer(w http.ResponseWriter, body any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body) // the buyer may have left
}
