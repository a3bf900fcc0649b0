package api

import (
	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/rules/tiercsv"
)

// TierEditor is who may change an app's tier table.
const TierEditor Role = "editor, or a token for the app's tier table"

// The tier table.
var (
	ListTiers = declare[TiersParams, None, record.TierPage]("listTiers",
		"GET /apps/{app}/tiers", Viewer, "Read a page of the tier table, and which instances have it")
	ExportTiers = declare[OfApp, None, CSVFile]("exportTiers",
		"GET /apps/{app}/tiers.csv", Viewer, "Download the whole tier table")
	SetTier = declare[OfTierKey, TierEdit, record.TierOutcome]("setTier",
		"PUT /apps/{app}/tiers/{key}", TierEditor, "Give one key a tier")
	DeleteTier = declare[TierRemoval, None, record.TierOutcome]("deleteTier",
		"DELETE /apps/{app}/tiers/{key}", TierEditor, "Take a key's tier away; the reason may also come in a JSON body, as for a PUT")
	SetTiers = declare[TierImport, TierEdits, record.TierOutcome]("setTiers",
		"POST /apps/{app}/tiers", TierEditor, "Change many entries at once, all or none, as JSON or as CSV with the columns key and tier")
	OpenTierFeed = declare[OfApp, None, Socket]("openTierFeed",
		"GET /apps/{app}/tier-feed", Instance, "Open the WebSocket on which an instance follows the tier table")
)

// CSVFile is an answer that is a download in CSV.
type CSVFile struct{}

// TiersParams select a page of a tier table.
type TiersParams struct {
	OfApp
	Key   string `query:"key" exact:"true" doc:"Only this key: its value, or sha256: and its hash."`
	Tier  string `query:"tier"`
	After string `query:"after" doc:"The next of the page before."`
	Limit int64  `query:"limit" min:"1" default:"50" doc:"10000 at most."`
}

// OfTierKey names an entry of a tier table.
type OfTierKey struct {
	OfApp
	Key string `path:"key" doc:"The value or, to keep a secret out of the URL, sha256: and its hash."`
}

// TierEdit gives one key a tier.
type TierEdit struct {
	Tier     string `json:"tier" jsonschema:"required"`
	Reason   string `json:"reason" jsonschema:"required"`
	Override bool   `json:"override,omitempty" doc:"An admin goes without approval."`
}

// TierRemoval names an entry to remove.
type TierRemoval struct {
	OfTierKey
	Reason string `query:"reason"`
}

// TierImport has for a CSV file what TierEdits has in its body.
type TierImport struct {
	OfApp
	Reason   string `query:"reason"`
	Replace  bool   `query:"replace"`
	DryRun   bool   `query:"dryRun"`
	Override bool   `query:"override"`
}

// TierEdits change many entries.
type TierEdits struct {
	Entries  []tiercsv.Row `json:"entries" jsonschema:"required" doc:"An empty tier removes the key."`
	Reason   string        `json:"reason,omitempty" doc:"Needed, here or in the query, unless it is a dry run."`
	Replace  bool          `json:"replace,omitempty" doc:"Remove every key that is not listed."`
	DryRun   bool          `json:"dryRun,omitempty" doc:"Only count what would change."`
	Override bool          `json:"override,omitempty" doc:"An admin goes without approval."`
}
