package engine

// TierSource is an app's tier table.
type TierSource interface {
	// Tier returns the tier of a key's value, or "". It must not keep the value.
	Tier(value string) string
}

// SetTierTable offers the table to the limits. None reads it yet.
func (e *Engine) SetTierTable(TierSource) {}

// SetTierTrouble says why the table may not be the console's. No limit reports it yet.
func (e *Engine) SetTierTrouble(string) {}
