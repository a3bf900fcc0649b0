package web

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/ui"
)

const (
	// ingestLag is how long after a second its counts are normally stored.
	ingestLag = 300 * time.Millisecond
	// An update repeats a few seconds, for counts that came later than that. A whole
	// frame now and then picks up those that an instance held back for longer.
	updateSpan = 5 * time.Second
	wholeEvery = 10
)

// A chartView is what the traffic page's address asks for.
type chartView struct {
	query record.ChartQuery
	span  time.Duration // of a period that ends now; 0 for a fixed one
	lag   time.Duration // by which the app's counts are later than usual
}

// A frame is one push: the whole period, or an update to its end.
type frame struct {
	record.Charts
	Whole bool      `json:"whole"`
	Live  bool      `json:"live"`
	Until time.Time `json:"until"` // how far the last step has been counted
}

func parseChartView(r *http.Request) (chartView, error) {
	q := params{Values: r.URL.Query()}
	v := chartView{query: record.ChartQuery{
		Kind: record.SeriesKind(cmp.Or(q.text("by"), string(record.ResourceSeries))), Search: q.text("q"), Name: q.Get("name"),
		Page: int(q.number("page", 1, 1)) - 1, From: q.time("from", time.Time{}), To: q.time("to", time.Now()), Compare: q.Has("compare"),
	}}
	span := ui.RangeSpan(q.text("range"))
	switch {
	case v.query.From.IsZero() && span == 0:
		q.fail("range", "%q is not a range on offer", q.text("range"))
	case v.query.From.IsZero() && q.text("to") == "":
		v.span = span
	case v.query.From.IsZero():
		v.query.From = v.query.To.Add(-span)
	case !v.query.From.Before(v.query.To):
		return v, fault.Field("from", "the start of the period must be before its end")
	}
	return v, q.err
}

func trafficPage(r *http.Request, _ record.Actor, app ui.AppPage) (reply, error) {
	_, err := parseChartView(r)
	return show(ui.Traffic(app)), err
}

// liveCharts pushes a frame each second. Each browser has a loop of its own, so one
// that stalls delays no other.
func (s *Server) liveCharts(w http.ResponseWriter, r *http.Request, actor record.Actor) error {
	v, err := parseChartView(r)
	if err == nil {
		var binding *record.Binding
		if binding, _, err = s.Control.Binding(r.Context(), actor, appOf(r)); binding != nil {
			v.lag = record.JavaLag
		}
	}
	if err != nil {
		return err
	}
	withSocket(w, r, func(conn *websocket.Conn) error {
		r := r.WithContext(conn.CloseRead(r.Context()))
		var shown record.Charts
		for n := 0; ; n++ {
			if err := s.push(r, conn, v, &shown, n%wholeEvery == 0); err != nil {
				return err
			}
			select {
			case <-time.After(time.Until(countedUntil().Add(time.Second + ingestLag))):
			case <-r.Context().Done():
				return nil
			}
		}
	})
	return nil
}

// countedUntil is the end of the last second whose counts should be stored.
func countedUntil() time.Time { return time.Now().Add(-ingestLag).Truncate(time.Second) }

func (s *Server) push(r *http.Request, conn *websocket.Conn, v chartView, shown *record.Charts, whole bool) error {
	ctx, cancel := context.WithTimeout(r.Context(), socketPatience)
	defer cancel()
	actor, err := s.session(r.WithContext(ctx))
	if err != nil {
		return err
	}
	if v.span > 0 {
		v.query.To = countedUntil().Add(-v.lag)
		v.query.From = v.query.To.Add(-v.span)
	}
	next := frame{Whole: whole, Live: v.span > 0}
	switch {
	case whole:
		next.Charts, err = s.Insight.Charts(ctx, actor, appOf(r), v.query)
		*shown = next.Charts
	case v.span > 0:
		next.Charts, err = s.Insight.ChartUpdate(ctx, actor, appOf(r), *shown, v.query.To.Add(-updateSpan), v.query.To)
	}
	if err != nil {
		return err
	}
	next.Until = v.query.To
	return wsjson.Write(ctx, conn, next)
}
