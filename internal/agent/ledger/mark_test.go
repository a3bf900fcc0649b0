package ledger

import (
	"cmp"
	"strings"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/test/harness"
)

func TestAMarkIsToldOnlyWhileItHasLasted(t *testing.T) {
	var m mark
	// A beat a second: the digit is the mark that Redis gave, and a dot a beat that failed.
	const beats, want = "1111111222222.2...2222222", "-----11-----22222------22"
	var got strings.Builder
	for second, beat := range beats {
		now := time.Unix(int64(second), 0)
		if beat != '.' {
			m.note(int64(beat-'0'), now)
		}
		got.WriteString(cmp.Or(m.inUse(now).Mark, "-"))
	}
	if got.String() != want {
		t.Errorf("got  %s\nwant %s", &got, want)
	}
}

func TestAReplicaThatGoesItsOwnWayGetsItsOwnMark(t *testing.T) {
	t.Parallel()
	primary, replica := startPair(t)
	open := func(addr string) *ledger {
		l, err := newLedger("redis://sluice:own@"+addr, "shop")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(l.close)
		return l
	}
	beat := func(l *ledger) int64 {
		harness.WaitUntil(t, "a beat is taken", func() bool {
			_, _, err := l.Beat(t.Context())
			return err == nil
		})
		return l.mark.number
	}
	a, b := open(primary.Addr), open(primary.Addr)
	shared := beat(a)
	if got := beat(b); got != shared {
		t.Fatalf("one Redis has the marks %d and %d", shared, got)
	}
	if elsewhere := open(primary.Addr + "/1"); beat(elsewhere) == shared {
		t.Error("another database has the same mark")
	}
	replica.WaitUntil("it has the mark", func() bool { return replica.Do("keys", "*:mark") != "" })
	replica.Do("replicaof", "no", "one")
	moved := open(replica.Addr)
	harness.WaitUntil(t, "the marks part", func() bool { return beat(a) != beat(moved) })
}
