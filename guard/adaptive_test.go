package guard_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/guard"
	"github.com/sluice-gateway/sluice/guard/internal/guardtest"
)

// withOnePlaceTaken returns a guard whose only place is held until free is called.
func withOnePlaceTaken(t *testing.T, maxWait string) (g *guard.Guard, free func()) {
	t.Helper()
	g = guardtest.New(t, `limits: [{name: capacity, desc: d, resource: db, algorithm: adaptive, threshold: 1, maxWait: `+maxWait+`}]`)
	held, free := context.WithCancel(t.Context())
	taken := make(chan struct{})
	go func() {
		_, _ = guard.Do(t.Context(), g, "db", func(context.Context) (int, error) {
			close(taken)
			<-held.Done()
			return 0, nil
		})
	}()
	<-taken
	return g, free
}

func mustNotRun(t *testing.T) func(context.Context) (int, error) {
	return func(context.Context) (int, error) {
		t.Error("a call ran without a place")
		return 0, nil
	}
}

func TestACallWaitsForItsPlaceUnlessItsCallerLeaves(t *testing.T) {
	g, free := withOnePlaceTaken(t, "1m")
	patient := make(chan error, 1)
	go func() {
		_, err := guard.Do(t.Context(), g, "db", succeed)
		patient <- err
	}()
	brief, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
	defer cancel()
	if _, err := guard.Do(brief, g, "db", mustNotRun(t)); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("the caller who left got %v", err)
	}
	if len(patient) > 0 {
		t.Fatalf("the patient call did not wait: %v", <-patient)
	}
	free()
	if err := <-patient; err != nil {
		t.Errorf("the patient call got %v", err)
	}
	if _, err := guard.Do(t.Context(), g, "db", succeed); err != nil {
		t.Errorf("with the place free again: %v", err)
	}
}

func TestACallThatWaitsInVainIsRefused(t *testing.T) {
	g, _ := withOnePlaceTaken(t, "20ms")
	began := time.Now()
	_, err := guard.Do(t.Context(), g, "db", mustNotRun(t))
	refusal, refused := errors.AsType[*guard.Refusal](err)
	if waited := time.Since(began); !refused || refusal.Rule != "capacity" || waited < 20*time.Millisecond {
		t.Errorf("after %v it got %v", waited, err)
	}
}
