package client

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api"
)

func TestAwaitWithNoInstance(t *testing.T) {
	for _, tc := range []struct {
		nacos                     string
		bound, allowLost, arrives bool
		says                      string
	}{
		{nacos: "off", says: "none has the release"},
		{nacos: "off", bound: true, says: "none has the release"},
		{nacos: "off", allowLost: true, arrives: true, says: "none has the release"},
		{nacos: "published", says: "cannot see whether"},
		{nacos: "published", allowLost: true, arrives: true, says: "cannot see whether"},
		{nacos: "published", bound: true, arrives: true, says: "cannot see whether"},
		{nacos: "pending", bound: true, allowLost: true, says: "not yet in Nacos"},
	} {
		c := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
			switch {
			case !strings.HasSuffix(r.URL.Path, "/sentinel"):
				_, _ = fmt.Fprintf(w, `{"releases": [{"version": 2, "delivery": {"live": true, "nacos": %q}}]}`, tc.nacos)
			case tc.bound:
				_, _ = fmt.Fprint(w, `{}`)
			default:
				w.Header().Set("Content-Type", api.ErrorContentType)
				w.WriteHeader(http.StatusNotFound)
				_, _ = fmt.Fprint(w, `{"status": 404, "detail": "not bound"}`)
			}
		})
		d, err := c.Await(t.Context(), "shop", 2, time.Nanosecond, tc.allowLost)
		said := AwaitedText(d)
		if err != nil {
			said = err.Error()
		}
		if (err == nil) != tc.arrives || !strings.Contains(said, tc.says) {
			t.Errorf("%+v: said %q, with the error %v", tc, said, err)
		}
	}
}

func TestAwaitWaitsForTheFirstInstance(t *testing.T) {
	var polls atomic.Int64
	c := clientOf(t, func(w http.ResponseWriter, _ *http.Request) {
		connected := polls.Add(1) - 1
		const answer = `{"releases": [{"version": 2, "delivery": {"live": true, "nacos": "off", "applied": %[1]d, "instances": %[1]d}}]}`
		_, _ = fmt.Fprintf(w, answer, connected)
	})
	d, err := c.Await(t.Context(), "shop", 2, time.Minute, false)
	if err != nil || d.Applied != 1 {
		t.Errorf("got %+v, %v", d, err)
	}
}
