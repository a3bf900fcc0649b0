package guard_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"

	"github.com/sluice-gateway/sluice/guard"
	"github.com/sluice-gateway/sluice/guard/internal/guardtest"
)

// answerAsAsked has the status, and the cost in its header or its trailers, that the query names.
func answerAsAsked(w http.ResponseWriter, r *http.Request) {
	status, _ := strconv.Atoi(r.FormValue("status"))
	w.Header().Set("X-Tokens", r.FormValue("header"))
	w.WriteHeader(status)
	_, _ = io.WriteString(w, "words")
	_ = http.NewResponseController(w).Flush()
	w.Header().Set(http.TrailerPrefix+"X-Tokens", r.FormValue("trailer"))
}

func TestTransportCountsByTheAnswer(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(answerAsAsked))
	defer server.Close()
	const file = "limits: [{name: l, desc: d, resource: chat, threshold: 12, window: 1h, " +
		"countWhen: {status: [201]}, costFrom: 'header:X-Tokens'}]"
	const offered = 20
	for _, c := range []struct {
		query  string
		reads  bool
		passes int
	}{
		{"status=201&header=4", true, 3},
		{"status=201&trailer=6", true, 2},
		{"status=201&trailer=6", false, 12},
		{"status=201", true, 12},
		{"status=200&header=4", true, offered},
	} {
		transport := &guard.Transport{Guard: guardtest.New(t, file), Resource: func(*http.Request) string { return "chat" }}
		passed := 0
		for range offered {
			request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL+"?"+c.query, nil)
			answer, err := transport.RoundTrip(request)
			if _, refused := errors.AsType[*guard.Refusal](err); refused {
				continue
			}
			if err != nil {
				t.Fatal(err)
			}
			passed++
			if c.reads {
				_, _ = io.Copy(io.Discard, answer.Body)
			}
			_ = answer.Body.Close()
		}
		if passed != c.passes {
			t.Errorf("%+v: %d calls passed", c, passed)
		}
	}
}
