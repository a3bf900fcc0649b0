package api

import (
	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// Usage of quotas.
var (
	GetUsage = declare[UsageParams, None, record.Usage]("getUsage",
		"GET /apps/{app}/usage", Viewer, "Read what a key has used of each quota")
	ResetUsage = declare[OfApp, record.UsageReset, Done]("resetUsage",
		"POST /apps/{app}/usage/reset", Editor, "Set a key's count back to nothing, on every instance")
	ExchangeUsage = declare[OfApp, wire.UsageUp, wire.UsageDown]("exchangeUsage",
		"POST /apps/{app}/usage/exchange", Instance, "Report an instance's usage, and read that of the others")
)

// UsageParams selects a key.
type UsageParams struct {
	App string `path:"app"`
	Key string `query:"key" exact:"true" doc:"The key, or its hash. Without one, the quotas that have no key are read."`
}
