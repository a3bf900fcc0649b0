package client

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api"
	"github.com/sluice-gateway/sluice/internal/api/record"
)

type object = map[string]any

func clientOf(t *testing.T, console http.HandlerFunc) *Client {
	t.Helper()
	server := httptest.NewServer(console)
	t.Cleanup(server.Close)
	c, err := New(server.URL+"/", " token\n")
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestListsGoOnPastOnePage(t *testing.T) {
	// Ten releases and ten entries, three to a page.
	c := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
		before, _ := strconv.Atoi(r.FormValue("before"))
		limit, _ := strconv.Atoi(r.FormValue("limit"))
		items, n := []object{}, cmp.Or(before, 11)
		for n > 1 && len(items) < min(limit, 3) {
			n--
			items = append(items, object{"id": n, "version": n})
		}
		page := object{"releases": items, "entries": items}
		if n > 1 {
			page["next"] = n
		}
		_ = json.NewEncoder(w).Encode(page)
	})
	for limit, want := range map[int]int{1: 1, 7: 7, 10: 10, 50: 10} {
		oldest := int64(11 - want)
		releases, err := c.History(t.Context(), "shop", "", limit)
		if err != nil || len(releases) != want || releases[want-1].Version != oldest {
			t.Errorf("history of %d: %v, %v", limit, releases, err)
		}
		entries, err := c.Audit(t.Context(), record.AuditFilter{Limit: limit})
		if err != nil || len(entries) != want || entries[want-1].ID != oldest {
			t.Errorf("audit of %d: %v, %v", limit, entries, err)
		}
	}
}

func TestARedirectIsNoSuccess(t *testing.T) {
	c := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/login" {
			http.Redirect(w, r, "/login", http.StatusFound)
			return
		}
		_, _ = w.Write([]byte("{}"))
	})
	if _, err := c.Rollback(t.Context(), "shop", 1, "", api.Edit{Reason: "back"}); err == nil || !strings.Contains(err.Error(), "HTTP 302") {
		t.Errorf("got %v", err)
	}
}

func TestRulesOfANewerConsoleAreNotCutShort(t *testing.T) {
	c := clientOf(t, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write([]byte(`{"version": 1, "rules": {"inventions": [1]}}`))
	})
	if _, err := c.Rules(t.Context(), "shop", 0); err == nil || !strings.Contains(err.Error(), "inventions") {
		t.Errorf("got %v", err)
	}
}

func TestAwait(t *testing.T) {
	for _, tc := range []struct{ release, wantErr string }{
		{`"version": 2, "delivery": {"live": true, "nacos": "off", "applied": 2, "instances": 2}`, ""},
		{`"version": 2, "delivery": {"live": true, "nacos": "published", "applied": 1, "lost": 1, "instances": 2}`, "--allow-lost"},
		{`"version": 2, "delivery": {"live": true, "nacos": "off", "applied": 1, "instances": 2, "failures": ["gw: disk full"]}`, "1 of 2 instances; gw: disk full"},
		{`"version": 2, "delivery": {"live": true, "nacos": "failing", "nacosError": "denied"}`, "not in Nacos: denied"},
		{`"version": 3, "delivery": {"live": true, "nacos": "off"}`, "was replaced"},
	} {
		c := clientOf(t, func(w http.ResponseWriter, _ *http.Request) {
			_, _ = w.Write([]byte(`{"releases": [{` + tc.release + `}]}`))
		})
		_, err := c.Await(t.Context(), "shop", 2, time.Nanosecond, false)
		if (err == nil) != (tc.wantErr == "") || err != nil && !strings.Contains(err.Error(), tc.wantErr) {
			t.Errorf("%s: got %v, want %q", tc.release, err, tc.wantErr)
		}
	}
}

func TestMoment(t *testing.T) {
	for text, want := range map[string]time.Time{
		"2030-11-11T20:00:00+08:00": time.Date(2030, 11, 11, 12, 0, 0, 0, time.UTC),
		"2030-11-11 20:00":          time.Date(2030, 11, 11, 20, 0, 0, 0, time.Local),
		"2030-11-11":                time.Date(2030, 11, 11, 0, 0, 0, 0, time.Local),
		"7d":                        time.Now().Add(-7 * 24 * time.Hour),
	} {
		var m Moment
		if err := m.UnmarshalText([]byte(text)); err != nil || m.Time.Sub(want).Abs() > time.Minute {
			t.Errorf("%s: got %v, %v; want %v", text, m.Time, err, want)
		}
	}
}
