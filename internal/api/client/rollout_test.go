package client

import (
	"fmt"
	"testing"

	"github.com/sluice-gateway/sluice/internal/api/record"
)

func TestASideWithoutOutcomesShowsNoShareOfErrors(t *testing.T) {
	unknown := healthCells("r", "canary", record.Health{Requests: 100})
	none := healthCells("r", "canary", record.Health{Requests: 100, P50: 1, P99: 2})
	const errors = 4
	if unknown[errors] != "" || fmt.Sprint(none[errors]) == "" {
		t.Errorf("got %v and %v", unknown, none)
	}
}
