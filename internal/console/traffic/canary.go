package traffic

import (
	"context"
	"strconv"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// canarySeries has what instances counted while they ran a plan's canary. The app's other series have it too.
const canarySeries record.SeriesKind = "canary"

// canaryLine is the series of a plan's canary on a resource or, for "", on all traffic.
func canaryLine(plan int64, resource string) record.Series {
	return record.Series{Kind: canarySeries, Name: strconv.FormatInt(plan, 10) + ":" + resource}
}

// canaryOf returns what adds counts to the canary that a report ran, if any: on a resource or, for none, on all traffic.
func (s *rowSums) canaryOf(r *wire.Report) func(resource []byte, counts *wire.Counts) {
	if r.Canary == 0 {
		return func([]byte, *wire.Counts) {}
	}
	onAll := []byte(canaryLine(r.Canary, "").Name)
	return func(resource []byte, counts *wire.Counts) {
		s.of(canarySeries, append(onAll, resource...)).Add(*counts)
	}
}

// ReadCanary is Read of a canary's own traffic, on each resource or, for "", on all.
func (s *Service) ReadCanary(ctx context.Context, appID, plan int64, p record.Period, resources []string) ([][]record.Point, error) {
	series := make([]record.Series, len(resources))
	for i, name := range resources {
		series[i] = canaryLine(plan, name)
	}
	return s.Read(ctx, appID, p, series)
}

// Compare sets a canary's traffic beside that of all other instances: in all, and then on each resource that had any.
func (s *Service) Compare(ctx context.Context, appID, plan int64, from, to time.Time, resources []string) ([]record.Comparison, error) {
	p, err := s.Period(from, to, 1, MaxPoints)
	if err != nil {
		return nil, err
	}
	resources = append([]string{""}, resources...)
	series := []record.Series{{Kind: record.TotalSeries}, canaryLine(plan, "")}
	for _, name := range resources[1:] {
		series = append(series, record.Series{Kind: record.ResourceSeries, Name: name}, canaryLine(plan, name))
	}
	lines, err := s.fetch(ctx, appID, p, series, s.chunkStarts(p))
	if err != nil {
		return nil, err
	}
	var rows []record.Comparison
	for i, name := range resources {
		both, err := lines[2*i].sum(p)
		if err != nil {
			return nil, err
		}
		canary, err := lines[2*i+1].sum(p)
		if err != nil {
			return nil, err
		}
		if name == "" || both.Pass+both.Block > 0 {
			rows = append(rows, record.Comparison{Resource: name, Canary: healthOf(canary), Rest: healthOf(less(both, canary))})
		}
	}
	return rows, nil
}

// less takes part out of whole.
func less(whole, part wire.Counts) wire.Counts {
	whole.Pass, whole.Block, whole.Errors = max(whole.Pass-part.Pass, 0), max(whole.Block-part.Block, 0), max(whole.Errors-part.Errors, 0)
	for i := range min(len(whole.Latency), len(part.Latency)) {
		whole.Latency[i] = max(whole.Latency[i]-part.Latency[i], 0)
	}
	return whole
}

func healthOf(c wire.Counts) record.Health {
	return record.Health{Requests: c.Pass + c.Block, Refused: c.Block, Errors: c.Errors, P50: quantileMs(&c, 0.5), P99: quantileMs(&c, 0.99)}
}
