package web

import (
	"bytes"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/go-chi/chi/v5"
	"golang.org/x/sync/semaphore"

	"github.com/sluice-gateway/sluice/internal/api"
	"github.com/sluice-gateway/sluice/internal/fault"
)

// Work on a whole rule set takes some sixty times the set's size in memory, so large calls take
// turns. A call's weight is in bytes of rules: those that it sends, or those that the app has.
const (
	bulkFrom     = 128 << 10 // a lighter call never waits
	bulkAtOnce   = 4 << 20   // a heavier call runs alone
	bulkWaiting  = 64 << 20  // of bodies, which are read before their turn so that a slow sender holds up nobody
	bytesPerRule = 70        // in JSON, of the smallest
)

var errBusy = fault.New(fault.Unavailable, "the console is busy with other large rule sets; try again shortly")

type bulkLane struct{ bodies, work, tierImports *semaphore.Weighted }

func newBulkLane() bulkLane {
	return bulkLane{bodies: semaphore.NewWeighted(bulkWaiting), work: semaphore.NewWeighted(bulkAtOnce), tierImports: semaphore.NewWeighted(1)}
}

// inTurn makes a large call wait until there is room for it.
func (s *Server) inTurn(w http.ResponseWriter, r *http.Request, maxBody int64, run func(http.ResponseWriter) error) error {
	// Usage takes little more memory than its size, and must not fall behind a queue of rule sets.
	if strings.HasSuffix(chi.RouteContext(r.Context()).RoutePattern(), api.ExchangeUsage.Path) {
		return run(w)
	}
	if changesTiers(r) {
		return run(w)
	}
	sent := min(r.ContentLength, maxBody)
	if sent < 0 { // its length is not known yet
		sent = maxBody
	}
	if sent >= bulkFrom {
		if s.bulk.bodies.Acquire(r.Context(), sent) != nil {
			return errBusy
		}
		defer s.bulk.bodies.Release(sent)
		sent = buffer(r)
	}
	weight := sent
	if readsWholeSets(r) {
		weight = max(weight, int64(s.Control.LikelyRules(appOf(r)))*bytesPerRule)
	}
	if weight < bulkFrom {
		return run(w)
	}
	weight = min(weight, bulkAtOnce)
	if s.bulk.work.Acquire(r.Context(), weight) != nil {
		return errBusy
	}
	done := sync.OnceFunc(func() { s.bulk.work.Release(weight) })
	defer done()
	return run(turnEnder{w, done})
}

// buffer reads the body into memory, and returns its length. The handler meets any error, as the
// limited reader that follows the copy repeats it.
func buffer(r *http.Request) int64 {
	var body bytes.Buffer
	n, _ := body.ReadFrom(r.Body)
	r.Body = io.NopCloser(io.MultiReader(&body, r.Body))
	return n
}

// wholeSetViews are the routes that compare, check or print all of an app's rules.
var wholeSetViews = slices.Concat(
	patternsOf(api.GetRules.Operation, api.GetDiff.Operation, api.GetLint.Operation, api.GetAdvice.Operation,
		api.GetSentinel.Operation, api.GetPlan.Operation, api.PreviewPlan.Operation),
	[]string{
		"/apps/{app}/file", "/apps/{app}/diff", "/apps/{app}/rollback", "/apps/{app}/lint", "/apps/{app}/advice",
		"/apps/{app}/sentinel", "/plans/{id}",
	},
)

// customerCalls are posted, but are about one key or the tier table. Support must not wait behind a queue of rule sets.
var customerCalls = slices.Concat(
	patternsOf(api.LookUpKey.Operation, api.ResetUsage.Operation),
	[]string{
		"/apps/{app}/usage", "/apps/{app}/usage/find", "/apps/{app}/usage/reset", "/apps/{app}/usage/tier",
		"/apps/{app}/tiers", "/apps/{app}/tiers/find",
	},
)

func patternsOf(calls ...api.Operation) (patterns []string) {
	for _, call := range calls {
		patterns = append(patterns, api.Prefix+call.Path)
	}
	return patterns
}

// readsWholeSets holds for any change to an app or a plan that is not known to be light, so a new one takes its turn.
func readsWholeSets(r *http.Request) bool {
	route := chi.RouteContext(r.Context()).RoutePattern()
	if r.Method == http.MethodGet || r.Method == http.MethodHead {
		return slices.Contains(wholeSetViews, route)
	}
	return (strings.Contains(route, "/apps/{app}/") || strings.Contains(route, "/plans")) && !slices.Contains(customerCalls, route)
}

// A turnEnder ends a call's turn once its answer is made, so that a slow reader holds up nobody.
type turnEnder struct {
	http.ResponseWriter
	done func()
}

func (w turnEnder) Write(answer []byte) (int, error) {
	w.done()
	return w.ResponseWriter.Write(answer)
}
