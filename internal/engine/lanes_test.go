package engine

import (
	"bytes"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// The clock stands still, so whatever the order, exactly the threshold passes.
func TestCoresThatShareACountPassExactlyItsThreshold(t *testing.T) {
	const threshold, callers, callsEach = 100_000, 4, 30_000
	for _, tc := range []struct{ name, fields, others string }{
		{"sliding", "algorithm: sliding-window", ""},
		{"fixed, beside a keyed limit", "algorithm: fixed-window", ", {name: each, resource: job, key: ['arg:0'], threshold: 1e6}"},
		{"bucket, beside another count", "algorithm: token-bucket", ", {name: wide, resource: job, threshold: 1e6}"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			file := fmt.Sprintf("limits: [{name: all, resource: job, threshold: %d, %s}%s]", threshold, tc.fields, tc.others)
			r, again := newRig(t, file), parse(t, file)
			var passed, reported atomic.Int64
			var running sync.WaitGroup
			for caller := range callers {
				running.Go(func() {
					var calls [2]Call // so that the count changes hands on one core too
					entry := withArgs(fmt.Sprint(caller))
					entry.NoHeaders = caller%2 == 0
					wasRefused := false
					for i := range callsEach {
						c := &calls[i%len(calls)]
						passes := r.Enter(c, &entry, epoch).Refusal == nil
						c.Finish(Success, epoch)
						if passes && wasRefused {
							t.Error("a call was refused while there was room")
							return
						}
						wasRefused = !passes
						if passes {
							passed.Add(1)
						}
						if i == 1000*(caller+1) {
							reported.Add(r.Drain(epoch).Rules["all"].Pass)
							if err := r.Apply(again); err != nil {
								t.Error(err)
							}
						}
					}
				})
			}
			running.Wait()
			reported.Add(r.Drain(epoch).Rules["all"].Pass)
			if passed.Load() != threshold || reported.Load() != threshold {
				t.Errorf("%d calls passed and %d were reported, want %d", passed.Load(), reported.Load(), threshold)
			}
		})
	}
}

func TestALaneTellsWhatIsLeftButForTheLatestCallsOfOthers(t *testing.T) {
	const threshold = 1_000_000
	r := newRig(t, "limits: [{name: all, resource: job, threshold: 1e6}]")
	var calls [2]Call
	inLanes := 0
	for i := range int64(5000) {
		c := &calls[i%2]
		v := r.Enter(c, &job, epoch+i*100)
		if over := v.Remaining - (threshold - i - 1); over < 0 || over > 1024 {
			t.Fatalf("call %d was told that %d are left", i, v.Remaining)
		}
		if c.claims[0].lane != nil {
			inLanes++
		}
	}
	if inLanes < 4000 {
		t.Errorf("only %d calls took a lane", inLanes)
	}
}

func TestWhatLanesHoldIsNeverLost(t *testing.T) {
	const spent, left = 1100, 7
	file := func(fields string) string { return "limits: [{resource: job, desc: d, window: 1h, " + fields + "}]" }
	lowered := fmt.Sprint("threshold: ", spent+left)
	for name, change := range map[string]func(r *rig){
		"lowered":           func(r *rig) { r.apply(file("name: all, " + lowered)) },
		"another algorithm": func(r *rig) { r.apply(file("name: all, algorithm: fixed-window, " + lowered)) },
		"shared out":        func(r *rig) { r.apply(file("name: all, scope: cluster, " + lowered)) },
		"renamed": func(r *rig) {
			r.apply(file("name: every, threshold: 1e6"))
			r.apply(file("name: every, " + lowered))
		},
		"off and on": func(r *rig) {
			r.apply(file("name: all, threshold: 1e6, mode: 'off'"))
			r.apply(file("name: all, " + lowered))
		},
		"expired and rolled back": func(r *rig) {
			r.apply(noLimits)
			r.sleep(time.Minute)
			r.apply(file("name: all, " + lowered))
		},
		"tidied": func(r *rig) {
			r.sleep(time.Minute)
			r.Drain(r.now)
			r.apply(file("name: all, " + lowered))
		},
		"an earlier clock": func(r *rig) {
			r.sleep(-time.Minute)
			r.apply(file("name: all, " + lowered))
		},
		"restarted": func(r *rig) {
			var saved bytes.Buffer
			wall := time.Unix(0, r.now)
			if err := r.Save(&saved, 0, wall, r.now); err != nil {
				r.t.Fatal(err)
			}
			r.Engine = New()
			if err := r.Restore(&saved, wall, r.now); err != nil {
				r.t.Fatal(err)
			}
			r.apply(file("name: all, " + lowered))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, file("name: all, threshold: 1e6"))
			var calls [2]Call
			for i := range spent {
				r.Enter(&calls[i%2], &job, r.now)
			}
			if calls[0].claims[0].lane == nil {
				t.Fatal("the lanes are closed")
			}
			change(r)
			r.wantBurst(left, job)
		})
	}
}

func TestTheShortCutKeepsToEveryRule(t *testing.T) {
	const count = "limits: [{name: all, resource: job, threshold: 10, cost: 2}]\n"
	for file, want := range map[string]int{
		count: 5,
		count + "access: [{name: a, resource: job, key: ['arg:0'], deny: [ann]}]":                       0,
		"limits: [{name: all, resource: job, threshold: 10}, {name: low, resource: job, threshold: 3}]": 3,
		"limits: [{name: all, resource: job, threshold: 10, mode: shadow}]":                             30,
	} {
		entry := withArgs("ann")
		entry.NoHeaders = true
		if got := newRig(t, file).burst(30, entry); got != want {
			t.Errorf("%s: %d calls passed, want %d", file, got, want)
		}
	}
}
