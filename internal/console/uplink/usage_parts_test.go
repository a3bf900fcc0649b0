package uplink_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/engine"
)

func TestOneKeyIsReadExactlyFromReportsThatAreStoredInParts(t *testing.T) {
	f := newFleet(t, 2, dailyHundred)
	const keys = 1000 // their report is large enough to be stored in parts
	secret := strings.Repeat("s", 30)
	spend := func() {
		for i := range keys {
			f.try(f.engines[0], fmt.Sprint("customer-", i), 1+i%3)
		}
		f.try(f.engines[0], secret, 2)
		f.seconds(2)
	}
	wantRounds := func(rounds int64) {
		t.Helper()
		for i := 0; i < keys; i += 37 {
			f.wantUsed(fmt.Sprint("customer-", i), rounds*int64(1+i%3))
		}
		f.wantUsed(engine.HashValue(secret), rounds*2)
	}
	spend()
	wantRounds(1)
	f.fold()
	spend()
	wantRounds(2)
	f.must(f.Control.ResetUsage(f.Context(), support, "shop", record.UsageReset{Rule: "plan", Key: "customer-1", Reason: "asked"}))
	f.wantUsed("customer-1", 0)
	f.wantPassed(f.replaceAll(), "customer-2", 94)
}
