package web

import (
	"cmp"
	"encoding/json"
	"net/http"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// nextReset tells a limit's form when a fixed window ends. It says nothing of one that is only half typed.
func nextReset(w http.ResponseWriter, r *http.Request, _ record.Actor) error {
	var next struct {
		At    time.Time `json:"at,omitzero"`
		There string    `json:"there,omitempty"` // by the zone's clock
		Zone  string    `json:"zone,omitempty"`
	}
	query := r.URL.Query()
	if end, ok := rules.NextReset(query.Get("window"), query.Get("timeZone"), time.Now()); ok {
		next.At, next.There, next.Zone = end, end.Format(time.DateTime), cmp.Or(query.Get("timeZone"), "UTC")
	}
	w.Header().Set("Content-Type", "application/json")
	return json.NewEncoder(w).Encode(next)
}
