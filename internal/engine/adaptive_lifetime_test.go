package engine

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/limit/adaptive/surgetest"
)

func TestMadeUpOriginsDoNotKeepTheirLimitersForEver(t *testing.T) {
	r := newRig(t, `limits: [{name: capacity, resource: job, origin: other, algorithm: adaptive, threshold: 1, maxWait: 0s}]`)
	origin := func(name string) Entry { return Entry{Resource: "job", Origin: name} }
	r.begin(origin("long call"))
	for i := range 2 * MaxResources {
		r.enter(origin(fmt.Sprint(i)))
	}
	for range 3 {
		r.sleep(time.Duration(sweepEvery))
		r.enter(origin("regular"))
		r.Drain(r.now)
	}
	for name, want := range map[string]string{"long call": "capacity", "shop": "", "warehouse": ""} {
		if _, v := r.begin(origin(name)); refuser(v) != want {
			t.Errorf("%s was refused by %q, want %q", name, refuser(v), want)
		}
	}
	if found := r.Drain(r.now).Found["capacity"]; found > 5 {
		t.Errorf("it still has %v limiters", found)
	}
}

func TestAnAdaptiveLimitOnAnotherResourceStartsAfresh(t *testing.T) {
	w := surgetest.Sale(12, 1, 60*time.Millisecond)
	w.Stages = w.Stages[:2]
	w.Stages[1].Length = 3 * time.Second
	_, rigs := simulate(t, w, noNumber)
	r := rigs[0]
	if r.Drain(r.now).Found["capacity"] == 0 {
		t.Fatal("the surge left no limit")
	}
	r.apply(strings.Replace(noNumber, "resource: job", "resource: report", 1))
	for i := range 200 {
		if _, v := r.begin(Entry{Resource: "report"}); v.Queued || v.Refusal != nil {
			t.Fatalf("call %d was held to the limit of the other resource", i)
		}
	}
}

func TestAnAdaptiveLimitHearsOfAStepOfTheSystemClock(t *testing.T) {
	r := newRig(t, limitOnJob(adaptivePlaces))
	for _, change := range []func(){
		func() { r.SetWallAhead(int64(time.Minute)) },
		func() { r.apply(limitOnJob(queuedPlaces)) },
	} {
		change()
		if ahead := time.Duration(r.current.Load().limits[0].adaptive.terms.WallAhead); ahead != time.Minute {
			t.Errorf("it takes the wall clock to be %v ahead", ahead)
		}
	}
}
