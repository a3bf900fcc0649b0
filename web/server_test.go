package web

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/sluice-gateway/sluice/internal/api/record"
)

func TestACallThatWasCutShortIsNoSuccess(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cutShort := func(_ http.ResponseWriter, r *http.Request, _ record.Actor) error {
		cancel()
		return r.Context().Err()
	}
	answer := httptest.NewRecorder()
	new(Server).serve(anyone, cutShort, 0, nil)(answer, httptest.NewRequestWithContext(ctx, http.MethodPut, "/", nil))
	if answer.Code != http.StatusServiceUnavailable {
		t.Errorf("got %d", answer.Code)
	}
}
