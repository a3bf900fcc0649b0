package api

import (
	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// Usage of quotas.
var (
	GetUsage = declare[UsageParams, None, record.Usage]("getUsage",
		"GET /apps/{app}/usage", Viewer, "Read what a key has used of each quota")
	LookUpKey = declare[OfApp, KeyLookup, record.KeyUsage]("lookUpKey",
		"POST /apps/{app}/usage/lookup", Viewer, "Read a key's tier, limits, bans and refusals, with the key in no URL")
	ExportUsage = declare[UsageExport, None, CSVFile]("exportUsage",
		"GET /apps/{app}/usage.csv", Viewer, "Download what every key has used of the quotas")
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

// KeyLookup selects a key that may be a credential.
type KeyLookup struct {
	Key string `json:"key,omitempty" doc:"The key, or its hash. Without one, the quotas that have no key are read."`
}

// UsageExport selects the quotas to export.
type UsageExport struct {
	App  string `path:"app"`
	Rule string `query:"rule" doc:"One quota. Without it, all."`
}
