package poller

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/wire"
)

const (
	inbound = "__total_inbound_traffic__"
	// A client logs each second within the next, but a run that straddles two may leave part of one to the run after.
	settleTime = 2300 * time.Millisecond
	maxLines   = 12000 // Sentinel's most; it always finishes the second
	// maxReplyLines leaves room for that second, in which a client has at most 6,000 resources.
	maxReplyLines = 4 * maxLines
)

// reports returns the counts of the settled seconds after counted, each numbered by
// its second. A second is passed over only once a later one is in the client's log,
// so one that is logged late is not lost.
func (p port) reports(ctx context.Context, counted int64, clock time.Time) ([]wire.Report, error) {
	// The log's index lacks the second in which a process starts: that is only found by reading on from an earlier one.
	reply, err := p.call(ctx, "metric", url.Values{"startTime": {strconv.FormatInt(counted*1000, 10)}, "maxLines": {strconv.Itoa(maxLines)}})
	if err == nil {
		err = chargeLines(ctx, bytes.Count(reply, []byte("\n")))
	}
	if err != nil {
		return nil, err
	}
	return parseMetrics(string(reply), counted+1, clock.Add(-settleTime).Unix())
}

// parseMetrics reads the lines whose second is from first to last.
func parseMetrics(text string, first, last int64) ([]wire.Report, error) {
	if strings.Count(text, "\n") > maxReplyLines {
		return nil, fmt.Errorf("the reply to metric is over %d lines", maxReplyLines)
	}
	seconds := map[int64]*wire.Report{}
	for line := range strings.Lines(text) {
		if strings.TrimSpace(line) == "" {
			continue
		}
		second, name, counts, ok := parseLine(line)
		if !ok || !strings.HasSuffix(line, "\n") {
			return nil, notSentinel("metric")
		}
		if second < first || second > last || isGauge(name) {
			continue
		}
		if seconds[second] == nil {
			seconds[second] = &wire.Report{N: uint64(second), Second: second, Resources: map[string]wire.Counts{}}
		}
		if report := seconds[second]; name == inbound {
			report.Total.Add(counts)
		} else {
			counts.Add(report.Resources[name])
			report.Resources[name] = counts
		}
	}
	reports := make([]wire.Report, 0, len(seconds))
	for _, second := range slices.Sorted(maps.Keys(seconds)) {
		reports = append(reports, *seconds[second])
	}
	return reports, nil
}

// isGauge picks the lines that Sentinel adds to a reply, which are not from its log.
func isGauge(name string) bool { return name == "__system_load__" || name == "__cpu_usage__" }

// parseLine reads millis|resource|pass|block|finished|errors|meanMillis, and whatever follows.
func parseLine(line string) (second int64, name string, counts wire.Counts, ok bool) {
	fields := strings.SplitN(strings.TrimRight(line, "\r\n"), "|", 8)
	if len(fields) < 7 {
		return 0, "", counts, false
	}
	millis, err := strconv.ParseUint(fields[0], 10, 63)
	var n [5]int64
	for i := 0; i < len(n) && err == nil; i++ {
		n[i], err = strconv.ParseInt(fields[i+2], 10, 32)
		n[i] = max(n[i], 0)
	}
	counts = wire.Counts{Pass: n[0], Block: n[1], Errors: n[3]}
	if finished, micros := n[2], min(n[4], time.Hour.Milliseconds())*1000; finished > 0 {
		bucket := wire.LatencyBucket(micros)
		counts.Latency = make([]int64, bucket+1)
		counts.Latency[bucket] = finished
		counts.LatencyMicros = finished * micros
	}
	return int64(millis / 1000), fields[1], counts, err == nil
}

// countOnce corrects a gateway's total, in which a request appears for its route and
// again for each of its API groups. One that both a route and a group refuse is
// taken for two, for as long as there are passes to turn into refusals.
func countOnce(r *wire.Report, groups map[string]bool) {
	total, refused := &r.Total, int64(0)
	for name, group := range r.Resources {
		if !groups[name] {
			continue
		}
		refused += group.Block
		total.Pass, total.Block = max(total.Pass-group.Pass, 0), max(total.Block-group.Block, 0)
		total.Errors = max(total.Errors-group.Errors, 0)
		if last := len(total.Latency) - 1; last >= 0 {
			mean := total.LatencyMicros / max(total.Latency[last], 1)
			total.Latency[last] = max(total.Latency[last]-group.Finished(), 0)
			total.LatencyMicros = mean * total.Latency[last]
		}
	}
	refused = min(refused, total.Pass)
	total.Pass, total.Block = total.Pass-refused, total.Block+refused
}
