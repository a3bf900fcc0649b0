package engine

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/rules"
)

// wait lets time pass, with the tidying of a running instance.
func (r *rig) wait(d time.Duration) {
	for range d / time.Second {
		r.sleep(time.Second)
		r.Drain(r.now)
	}
}

func (r *rig) saved() []byte {
	r.t.Helper()
	var file bytes.Buffer
	if err := r.Save(&file, 0, time.Unix(0, r.now), r.now); err != nil {
		r.t.Fatal(err)
	}
	return file.Bytes()
}

// restart returns the next run, which starts when the system clock has moved by that much.
func (r *rig) restart(moved time.Duration, file string) *rig {
	r.t.Helper()
	next := &rig{New(), r.t, r.now + int64(moved)}
	if err := next.Restore(bytes.NewReader(r.saved()), time.Unix(0, next.now), next.now); err != nil {
		r.t.Fatal(err)
	}
	next.apply(file)
	return next
}

func TestARestartKeepsWhatIsSpent(t *testing.T) {
	const long = "a key of more than sixteen bytes, and of more than thirty-two"
	for _, algorithm := range counting {
		t.Run(algorithm, func(t *testing.T) {
			file := oneLimit("threshold: 3, window: 24h, key: ['arg:0'], algorithm: " + algorithm)
			r := newRig(t, file)
			r.sleep(2 * time.Hour)
			r.wantBurst(3, withArgs(long))
			r.wantBurst(3, from("10.0.0.1"))
			r.burst(1, withArgs("bob"))
			if bytes.Contains(r.saved(), []byte(long)) {
				t.Error("a key's text is saved")
			}
			r = r.restart(time.Minute, file).restart(-time.Hour, file)
			r.wait(time.Minute)
			r.wantBurst(0, withArgs(long))
			r.wantBurst(0, from("10.0.0.1"))
			r.wantBurst(2, withArgs("bob"))
			r.wantBurst(3, withArgs("eve"))
			r.restart(24*time.Hour, file).wantBurst(3, withArgs(long))
		})
	}
}

func TestARestartKeepsWhenEachPermitComesBack(t *testing.T) {
	file := oneLimit("threshold: 2, window: 1h")
	r := newRig(t, file)
	r.burst(1, job)
	r.sleep(30 * time.Minute)
	r.burst(1, job)
	r.restart(31*time.Minute, file).wantBurst(1, job)
}

func TestAStepOfTheSystemClockFreesNothingAtARestart(t *testing.T) {
	file := oneLimit("threshold: 3, window: 1h")
	r := newRig(t, file)
	r.wantBurst(3, job)
	stepped := time.Unix(0, r.now).Add(48 * time.Hour)
	var saved bytes.Buffer
	if err := r.Save(&saved, 0, stepped, r.now); err != nil {
		t.Fatal(err)
	}
	next := &rig{New(), t, stepped.UnixNano()}
	if err := next.Restore(&saved, stepped, next.now); err != nil {
		t.Fatal(err)
	}
	next.apply(file)
	next.wantBurst(0, job)
	next.sleep(time.Hour)
	next.wantBurst(3, job)
}

func TestADamagedFileRestoresNothing(t *testing.T) {
	file := oneLimit("threshold: 3, window: 1h")
	r := newRig(t, file)
	r.wantBurst(3, job)
	whole := r.saved()
	flipped := bytes.Clone(whole)
	flipped[len(flipped)-20]++
	for name, damaged := range map[string][]byte{"empty": nil, "cut": whole[:len(whole)-9], "flipped": flipped} {
		next := &rig{New(), t, r.now}
		if next.Restore(bytes.NewReader(damaged), time.Unix(0, r.now), r.now) == nil {
			t.Errorf("%s: no error", name)
		}
		next.apply(file)
		next.wantBurst(3, job)
	}
}

func TestALongerWindowKeepsWhatIsSpent(t *testing.T) {
	for _, algorithm := range append(counting[:3:3], "leaky-bucket") {
		t.Run(algorithm, func(t *testing.T) {
			with := "threshold: 3, key: ['arg:0'], exceptions: {slow: 1}, algorithm: " + algorithm
			r := newRig(t, oneLimit(with+", window: 5s"))
			r.burst(5, withArgs("ann"))
			r.burst(5, withArgs("slow"))
			r.apply(oneLimit(with + ", window: 1h"))
			r.wait(10 * time.Minute)
			r.wantBurst(0, withArgs("ann"))
			r.wait(40 * time.Minute)
			r.wantBurst(0, withArgs("slow"))
			r.wait(10 * time.Minute)
			r.wantBurst(1, withArgs("slow"))
		})
	}
}

func TestARenamedLimitKeepsWhatIsSpent(t *testing.T) {
	limit := func(name string, threshold int) string {
		return fmt.Sprintf("{name: %s, resource: job, window: 1h, threshold: %d}", name, threshold)
	}
	r := newRig(t, "limits: ["+limit("first", 3)+"]")
	r.wantBurst(3, job)
	r.apply("limits: [" + limit("second", 3) + "]") // as in a rule file
	r.wantBurst(0, job)
	r.SetIdentities(rules.Identities{"third": "second"})
	r.apply("limits: [" + limit("third", 5) + "]")
	r.wantBurst(2, job)
	r.SetIdentities(rules.Identities{"third": "third@9"}) // another rule has taken the name
	r.apply("limits: [" + limit("third", 4) + "]")
	r.wantBurst(4, job)
}

func TestASplitLimitStaysSplitWhileTheOthersSpendingCounts(t *testing.T) {
	r := newRig(t, oneLimit("threshold: 90, window: 1h, scope: cluster"))
	r.byConsole.note(3, false, r.now)
	r.wantBurst(30, job)
	r.sleep(25 * time.Second)
	r.byConsole.note(1, false, r.now)
	r.sleep(30 * time.Minute)
	r.wantBurst(0, job)
	r.sleep(31 * time.Minute)
	r.wantBurst(90, job)
}

func TestFewerInstancesAreDoubtedOnlyAfterASilence(t *testing.T) {
	file := oneLimit("threshold: 90, scope: cluster")
	r := newRig(t, file)
	hear := func(peers, seconds int) {
		for range seconds {
			r.byConsole.note(peers, false, r.now)
			r.sleep(time.Second)
		}
	}
	hear(3, 20)
	r.sleep(25 * time.Second)
	hear(1, 5)
	r.wantBurst(30, job)
	hear(3, 20)
	hear(2, 2)
	r.wantBurst(45, job)
	r.restart(time.Hour, file).wantBurst(30, job) // the third was restarting too
	hear(2, 70)
	r.restart(time.Hour, file).wantBurst(45, job)
}

func TestSimilarKeysHashApart(t *testing.T) {
	h, seen := newHasher(), map[uint64]string{}
	for length := range 50 {
		base := strings.Repeat("\x00", length)
		texts := []string{base}
		for i := range length {
			texts = append(texts, base[:i]+"\x01"+base[i+1:])
		}
		for _, text := range texts {
			if other, taken := seen[h.text(text)]; taken {
				t.Fatalf("%q and %q share a hash", text, other)
			}
			seen[h.text(text)] = text
		}
	}
}
