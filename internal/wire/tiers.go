package wire

import (
	"crypto/ed25519"
	"fmt"
	"net/url"
	"slices"
)

// MaxTierEntries is how many keys an app's tier table may hold, which take 64 MB on an instance.
const MaxTierEntries = 4_000_000

// MaxTableTiers is how many different tiers a table may use at one time. An instance keeps a key's tier in one byte.
const MaxTableTiers = 200

// TierPageSize keeps a page of the longest keys, each character escaped, within MaxMessage.
const TierPageSize = 10_000

// The details of a RuleState for a limit whose tier table may not be the console's.
const (
	TierTableMissing  = "This instance does not have the tier table, so every key gets the plain threshold."
	TierTableDetached = "This instance does not follow a console, so it misses changes to the tier table, and has at most a saved copy."
	TierTableBehind   = "This instance cannot get changes to the tier table, so its copy may be out of date."
	TierTableUnsaved  = "This instance cannot save the tier table, so a restart without the console would lose it."
)

// TierFeedPath is where an instance whose rules use the tier table opens a second WebSocket, so that
// a large table holds up no release. It sends a TierAsk, gets sealed TierPages up to the last, and asks again.
func TierFeedPath(app string) string { return "/api/v1/apps/" + url.PathEscape(app) + "/tier-feed" }

// NoTierTable is the TierAsk.After that asks for the whole table.
const NoTierTable = -1

// TierAsk asks for what has changed in the tier table. With no change, the answer comes after a few seconds.
type TierAsk struct {
	After int64 `json:"after"` // the Seq that the instance has
	// Nonce is random, and comes back under the signature, so that an old answer cannot be played again.
	Nonce string `json:"nonce"`
}

// TierPage is one part of the answer to a TierAsk.
type TierPage struct {
	App   string `json:"app"`
	Nonce string `json:"nonce"`
	Part  int    `json:"part"` // from 0
	// After is the Seq that these changes follow, or NoTierTable if they make a whole table of about Size keys.
	After int64 `json:"after"`
	Size  int   `json:"size,omitempty"`
	// Keys are by their new tier; those under "" have none any more.
	Keys map[string][]string `json:"keys,omitempty"`
	More bool                `json:"more,omitempty"`
	Seq  int64               `json:"seq"` // that the whole answer brings the table to
}

// SealTiers signs a page, in the envelope that a release has. Neither opens as the other, as each has fields of its own.
func SealTiers(page TierPage, key ed25519.PrivateKey) ([]byte, error) {
	content, err := encode(page)
	if err != nil {
		return nil, fmt.Errorf("encode the tier table: %w", err)
	}
	head, _ := signedHead(content, key)
	return slices.Concat(head, []byte(`"release":`), content, []byte("}")), nil
}

// OpenTiers returns the page in sealed if key signed it and it is app's.
func OpenTiers(sealed []byte, app string, key ed25519.PublicKey) (TierPage, error) {
	var page TierPage
	if _, err := openSigned(sealed, key, "tier table", &page); err != nil {
		return TierPage{}, err
	}
	if page.App != app {
		return TierPage{}, fmt.Errorf("the tier table is for app %q, not %q", page.App, app)
	}
	return page, nil
}
