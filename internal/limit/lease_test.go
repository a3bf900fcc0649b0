package limit

import (
	"slices"
	"testing"
	"time"
)

const millisecond = second / 1000

// leaseOf returns a lease that asked at epoch, and was given runs 2 ms later.
func leaseOf(spec Spec, grant Grant) *Lease {
	l := new(Lease)
	l.Follow(new(spec.Quota()))
	ask := l.Ask(1, 1, epoch)
	grant.Born, grant.At = 1, epoch
	l.Accept(&ask, &grant, true, epoch+2*millisecond)
	return l
}

var hundredASecond = Spec{Threshold: 100, Window: time.Second}

func TestPermitsStartFromTheGrantAndEndFromTheAsk(t *testing.T) {
	l := leaseOf(hundredASecond, Grant{Runs: []Run{{Permits: 3, Start: 10 * millisecond, End: 300 * millisecond}}})
	for _, step := range []struct {
		arrivalMs, nowMs int64
		n                float64
		ok               bool
		waitMs           int64
		lacks            float64
	}{
		{11, 11, 1, false, 1, 0},
		{12, 12, 3, true, 0, 0},
		{12, 12, 5, false, 0, 2},
		{300, 340, 1, true, 0, 0},
		{301, 301, 1, false, 0, 1},
	} {
		got, lacks := l.Check(step.n, epoch+step.arrivalMs*millisecond, epoch+step.nowMs*millisecond)
		if got.OK != step.ok || got.Wait != step.waitMs*millisecond || lacks != step.lacks {
			t.Errorf("%+v: got %+v, lacking %v", step, got, lacks)
		}
	}
}

func TestABucketsPermitsLapseOneByOne(t *testing.T) {
	spec := Spec{Algorithm: TokenBucket, Threshold: 100, Window: time.Second}
	l := leaseOf(spec, Grant{Runs: []Run{{Permits: 5, End: 20 * millisecond}}})
	for ms, want := range map[int64]float64{20: 5, 21: 4, 35: 3, 59: 1, 61: 0} {
		if _, lacks := l.Check(6, epoch+ms*millisecond, epoch+ms*millisecond); 6-lacks != want {
			t.Errorf("after %d ms it holds %v, want %v", ms, 6-lacks, want)
		}
	}
}

func TestALeakyLeaseGivesTurnsAndTakesOneBack(t *testing.T) {
	spec := Spec{Algorithm: LeakyBucket, Threshold: 100, Window: time.Second, MaxWait: time.Second}
	l, now := leaseOf(spec, Grant{Runs: []Run{{Permits: 3, End: 50 * millisecond}}}), epoch+2*millisecond
	next := func() int64 {
		result, _ := l.Check(1, now, now)
		l.Take(1, now, now)
		return result.Wait / millisecond
	}
	waits := []int64{next(), next()}
	l.Vacate(1, now+50*millisecond)
	waits = append(waits, next(), next())
	if !slices.Equal(waits, []int64{50, 60, 50, 70}) {
		t.Errorf("the waits were %v ms", waits)
	}
}

func TestUnusedPermitsGoBackAndUsedOnesAreDated(t *testing.T) {
	const lastMoment = (epoch + 300*millisecond) / 1000
	l := leaseOf(hundredASecond, Grant{Runs: []Run{{Permits: 5, End: 300 * millisecond, Stamp: lastMoment}}})
	if short := l.Take(2, epoch+15*millisecond, epoch+15*millisecond); short != 0 {
		t.Fatalf("%v short", short)
	}
	if at, ok := l.LapsesAt(); !ok || at != epoch+300*millisecond {
		t.Errorf("it lapses after %v", time.Duration(at-epoch))
	}
	l.Lapse(epoch + second)
	want := []Correction{{lastMoment, -5}, {(epoch + 20*millisecond) / 1000, 2}}
	if ask := l.Settle(epoch + second); !slices.Equal(ask.Corrections, want) || ask.Need+ask.Spare != 0 {
		t.Errorf("settled with %+v, want %v", ask, want)
	}
	if _, ok := l.LapsesAt(); ok {
		t.Error("something is left to settle")
	}
}

func TestARefusalIsRememberedUntilTheLedgerSaysToAskAgain(t *testing.T) {
	l := leaseOf(hundredASecond, Grant{Retry: 500 * millisecond, Again: 100 * millisecond})
	if got, lacks := l.Check(1, epoch+101*millisecond, epoch+101*millisecond); got.OK || lacks != 0 || got.Wait != 401*millisecond {
		t.Errorf("before: %+v, lacking %v", got, lacks)
	}
	if _, lacks := l.Check(1, epoch+102*millisecond, epoch+102*millisecond); lacks != 1 {
		t.Errorf("after: lacking %v", lacks)
	}
	if !l.Scarce(1, epoch+second) || l.Plenty(1, epoch+second) || l.Scarce(1, epoch+2*second) {
		t.Error("it is scarce for a second after the answer, and no longer")
	}
}

func TestOnlyABusyKeyAsksAhead(t *testing.T) {
	for demand, want := range map[float64]float64{1: 0, 40: 20} {
		l := leaseOf(hundredASecond, Grant{Left: 100})
		l.Demand(demand)
		now := epoch + 100*millisecond
		if ask := l.Ask(1, 1, now); ask.Need != 1 || ask.Spare != want || l.Low(now) != (want > 0) {
			t.Errorf("after %v requests: %+v", demand, ask)
		}
	}
}

func TestALeaseNoticesALostCountAndAChangedQuota(t *testing.T) {
	held := Grant{Runs: []Run{{Permits: 5, End: 10 * second}}}
	for afterMs, want := range map[int64]bool{500: true, 3000: false} {
		l, now := leaseOf(hundredASecond, held), epoch+afterMs*millisecond
		ask := l.Settle(now)
		if forgot := l.Accept(&ask, &Grant{Born: 2}, true, now); forgot != want || l.held(now) != 0 {
			t.Errorf("after %d ms: forgot is %v, and it holds %v", afterMs, forgot, l.held(now))
		}
	}
	l := leaseOf(hundredASecond, held)
	ask := l.Ask(1, 1, epoch+second)
	l.Follow(new(Spec{Threshold: 1, Window: time.Second}.Quota()))
	held.Born = 1
	l.Accept(&ask, &held, true, epoch+second)
	if got := l.held(epoch + second); got != 0 {
		t.Errorf("it holds %v permits of the old quota", got)
	}
}

func TestMissedPermitsAreReportedUntilAnAskIsAnswered(t *testing.T) {
	l := leaseOf(Spec{Threshold: 100, Window: time.Minute}, Grant{})
	l.Miss(7, epoch) // leaves the window
	for i := range int64(20) {
		l.Miss(1, epoch+(70+i)*second)
	}
	ask := l.Settle(epoch + 90*second)
	if l.Owes() {
		t.Error("it owes what it is reporting")
	}
	l.Unanswered(&ask)
	total, missed := 0.0, l.Settle(epoch+91*second).Missed
	for _, spent := range missed {
		total += spent.Permits
	}
	if total != 20 || len(missed) > mostSpendings || missed[len(missed)-1].At != epoch+89*second {
		t.Errorf("reported %v", missed)
	}
}

func TestShares(t *testing.T) {
	l := leaseOf(hundredASecond, Grant{Runs: []Run{{Permits: 20}}, Total: 50})
	if l.Share() != 0.25 {
		t.Errorf("the share is %v, want 10 of 40", l.Share())
	}
	for _, tc := range []struct{ threshold, share, want float64 }{{10, 0, 4}, {1, 0, 1}, {10, 0.24, 2}, {10, 0.01, 1}, {3000, 0, 1000}} {
		q := Spec{Threshold: tc.threshold, Window: time.Second}.Quota()
		if shared := q.Shared(tc.share, 3, 1); shared.Capacity() != tc.want {
			t.Errorf("%+v: got %v", tc, shared.Capacity())
		}
	}
}
