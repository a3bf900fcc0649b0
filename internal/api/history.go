package api

import (
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// RulesParams names a release.
type RulesParams struct {
	App     string `path:"app"`
	Version *int64 `query:"version" doc:"The live one by default."`
}

// Rules is one release's rule set.
type Rules struct {
	Version int64   `json:"version"`
	Rules   RuleSet `json:"rules"`

	Identities map[string]string `json:"identities,omitempty" doc:"For each renamed rule, the name that its counts are kept under."`
}

// ReleasesParams selects a page of an app's releases.
type ReleasesParams struct {
	App  string `path:"app"`
	Rule string `query:"rule" exact:"true" doc:"Only releases that changed it."`
	Paging
}

// ReleaseList is a page of releases, newest first.
type ReleaseList struct {
	Releases []record.Release `json:"releases"`
}

// DiffParams names two releases.
type DiffParams struct {
	App  string `path:"app"`
	From int64  `query:"from" doc:"No rules by default."`
	To   *int64 `query:"to" doc:"The live version by default."`
}

// Diff is what differs between two releases.
type Diff struct {
	Changes []rules.Change `json:"changes"`
}

// AuditSearch selects entries of the audit.
type AuditSearch struct {
	App   string    `query:"app"`
	Rule  string    `query:"rule"`
	Actor string    `query:"actor"`
	From  time.Time `query:"from"`
	To    time.Time `query:"to"`
}

// AuditSearchOf asks for what a filter selects.
func AuditSearchOf(f record.AuditFilter) AuditSearch {
	return AuditSearch{App: f.App, Rule: f.Rule, Actor: f.Actor, From: f.From, To: f.To}
}

// Filter returns the same for the store.
func (s AuditSearch) Filter() record.AuditFilter {
	return record.AuditFilter{App: s.App, Rule: s.Rule, Actor: s.Actor, From: s.From, To: s.To}
}

// AuditParams selects a page of the audit.
type AuditParams struct {
	AuditSearch
	Paging
}

// Page selects those entries, with up to maxChanges changes in each.
func (p AuditParams) Page(maxChanges int) record.AuditFilter {
	f := p.Filter()
	f.Before, f.Limit, f.MaxChanges = p.Before, int(p.Limit), maxChanges
	return f
}

// ExportParams selects the entries of a download.
type ExportParams struct {
	AuditSearch
	Before int64  `query:"before" doc:"Only entries that are older than the one with this ID."`
	Format string `query:"format" jsonschema:"enum=csv,enum=json,default=csv"`
}

// Filter returns the same for the store.
func (p ExportParams) Filter() record.AuditFilter {
	f := p.AuditSearch.Filter()
	f.Before = p.Before
	return f
}
