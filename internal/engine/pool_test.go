package engine

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/sluice-gateway/sluice/internal/wire"
)

func pooledEngine(t testing.TB) *Engine {
	e := New()
	e.ShareUsage()
	err := e.Apply(parse(t, `limits: [{name: plan, resource: job, key: ["arg:0"], threshold: 1000000000,
  algorithm: fixed-window, window: month, scope: cluster}]`))
	if err != nil {
		t.Fatal(err)
	}
	return e
}

// echo is an exchange with a console that has no other instance.
func echo(e *Engine, now int64) {
	e.CloseUsage(now)
	var unread []wire.UsageBatch
	for inStep := false; !inStep; {
		up, down := e.NextUsage(), wire.UsageDown{Clock: now / millisecond}
		if up.Report != nil {
			for _, b := range up.Report.Batches {
				b.Seq = now
				unread = append(unread, b)
			}
		}
		if up.After != nil {
			down.Batches = unread
		}
		inStep = e.TakeUsage(&up, &down, now, now)
	}
}

func TestAKnownKeyOfAQuotaAllocatesNothing(t *testing.T) {
	e, now := pooledEngine(t), Now()
	var c Call
	entry := Entry{Resource: "job", Request: &fakeRequest{args: []string{"alice"}}}
	allocations := testing.AllocsPerRun(100, func() {
		e.Enter(&c, &entry, now)
		c.Finish(Success, now)
	})
	if allocations != 0 {
		t.Errorf("a call allocates %v times", allocations)
	}
}

// One step is a second in which each of 100,000 keys makes a call, and the exchange that follows.
func BenchmarkASecondOfAQuota(b *testing.B) {
	const keys = 100_000
	entries := make([]Entry, keys)
	for i := range entries {
		entries[i] = Entry{Resource: "job", Request: &fakeRequest{args: []string{fmt.Sprint("customer-", i)}}}
	}
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	before := heap()
	e, now := pooledEngine(b), Now()
	echo(e, now)
	var c Call
	for b.Loop() {
		now += int64(UsageEvery)
		for i := range entries {
			e.Enter(&c, &entries[i], now)
			c.Finish(Success, now)
		}
		echo(e, now)
	}
	b.ReportMetric((heap()-before)/keys, "B/active-key")
	for range 10 {
		now += int64(UsageEvery)
		echo(e, now)
	}
	b.ReportMetric((heap()-before)/keys, "B/idle-key")
	runtime.KeepAlive(e)
	runtime.KeepAlive(entries)
}
