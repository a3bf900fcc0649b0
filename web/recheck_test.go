package web

import (
	"errors"
	"testing"
	"time"
)

func TestSocketsShareALookupOfTheirTokenButNeverPastItsTime(t *testing.T) {
	var (
		check   tokenCheck
		lookups int
		refusal error
	)
	verify := func() error { lookups++; return refusal }
	start := time.Unix(1_800_000_000, 0)
	for _, after := range []time.Duration{0, time.Second, recheckEvery} {
		if passed, err := check.renew(start.Add(after), verify); err != nil || !passed.Equal(start) || lookups != 1 {
			t.Errorf("after %v: passed at %v, %v, in %d lookups", after, passed, err, lookups)
		}
	}
	refusal = errors.New("revoked")
	for socket := range 2 {
		if _, err := check.renew(start.Add(recheckEvery+time.Second), verify); !errors.Is(err, refusal) {
			t.Errorf("socket %d outlives its token: %v", socket, err)
		}
	}
}
