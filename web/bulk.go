package web

import (
	"bytes"
	"io"
	"net/http"
	"path"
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

// wholeSetViews are the last parts of the routes that compare, check or print all of an app's rules.
var wholeSetViews = []string{"file", "diff", "rollback", "lint", "advice", "preview", "sentinel", "{id}"}

func readsWholeSets(r *http.Request) bool {
	route := chi.RouteContext(r.Context()).RoutePattern()
	if !strings.Contains(route, "/apps/{app}/") && !strings.Contains(route, "/plans") {
		return false
	}
	changes := r.Method != http.MethodGet && r.Method != http.MethodHead
	return changes || route == "/api/v1/apps/{app}/rules" || slices.Contains(wholeSetViews, path.Base(route))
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
