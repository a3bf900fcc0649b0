package agent

import (
	"os"
	"slices"
	"testing"

	"github.com/sluice-gateway/sluice/internal/wire"
)

// A killedRun is an instance's counts without the instance: nothing closes it.
type killedRun struct {
	*unsentLog
	t *testing.T
}

func runOn(t *testing.T, dir, boot string) *killedRun {
	run := &killedRun{unsentLog: &unsentLog{folder: &folder{path: dir}, boot: boot, backlog: new(backlog)}, t: t}
	if err := run.resume(); !os.IsNotExist(err) {
		must(t, err)
	}
	return run
}

// second counts that many passes, and gives the report's number.
func (r *killedRun) second(passes int64) uint64 {
	r.backlog.add(wire.Report{Total: wire.Counts{Pass: passes}})
	must(r.t, r.update())
	return r.backlog.last
}

func (r *killedRun) wantWaiting(boot string, passes ...int64) {
	r.t.Helper()
	var got []int64
	for _, report := range r.backlog.reports {
		got = append(got, report.Total.Pass)
	}
	if r.boot != boot || !slices.Equal(got, passes) {
		r.t.Errorf("boot %s has %v waiting, want %s with %v", r.boot, got, boot, passes)
	}
}

func TestWaitingCountsOutliveKills(t *testing.T) {
	dir := t.TempDir()
	first := runOn(t, dir, "first")
	first.second(1)
	first.second(2)
	first.second(3)
	first.backlog.add(wire.Report{}) // the console may have this one, and the file does not
	unknown := first.backlog.last
	file, err := os.OpenFile(first.path(), os.O_WRONLY|os.O_APPEND, 0)
	must(t, err)
	_, err = file.WriteString(`{"boot":"first","reports":[{"n":`)
	must(t, err)
	must(t, file.Close())

	second := runOn(t, dir, "second")
	second.wantWaiting("first", 1, 2, 3)
	must(t, second.update())
	second.backlog.add(wire.Report{})
	if second.backlog.last <= unknown {
		t.Errorf("number %d is given out again", second.backlog.last)
	}

	third := runOn(t, dir, "third")
	if n := third.second(4); n <= second.backlog.last {
		t.Errorf("number %d is given out again", n)
	}
	third.second(5)
	runOn(t, dir, "fourth").wantWaiting("first", 1, 2, 3, 4, 5)
}

func TestNoCountsAreOnDiskWhileTheConsoleKeepsUp(t *testing.T) {
	dir := t.TempDir()
	run := runOn(t, dir, "first")
	run.second(1)
	run.backlog.ack(run.second(2))
	for range 3 {
		run.backlog.ack(run.second(3))
		if _, err := os.Stat(run.path()); !os.IsNotExist(err) {
			t.Fatalf("the file is there: %v", err)
		}
	}
	runOn(t, dir, "second").wantWaiting("second")
}

func TestTheFileOfWaitingCountsIsBounded(t *testing.T) {
	run := runOn(t, t.TempDir(), "first")
	wide := wire.Report{Resources: wire.CountsByName{string(slices.Repeat([]byte("r"), unsentSlack/8)): {Pass: 1}}}
	for range 40 {
		run.backlog.add(wide)
		run.backlog.ack(max(run.second(1), 4) - 4) // the console is always a little behind
		if info, err := os.Stat(run.path()); err == nil && info.Size() > 3*unsentSlack {
			t.Fatalf("the file has grown to %d bytes", info.Size())
		}
	}
}
