package record

import "github.com/sluice-gateway/sluice/internal/rules"

// Found is what a search across apps gave.
type Found struct {
	Apps  []string
	Rules []FoundRule
	More  bool // Rules was cut short
}

// FoundRule is a live rule of some app.
type FoundRule struct {
	App  string
	Rule rules.Rule
}
