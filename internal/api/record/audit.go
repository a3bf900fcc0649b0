package record

import (
	"time"

	"github.com/sluice-gateway/sluice/internal/rules"
)

// Action says what an audit entry records.
type Action string

// Actions that add a release.
const (
	Publish  Action = "publish"
	Import   Action = "import"
	Rollback Action = "rollback"
	Recover  Action = "recover"
)

// Actions that add no release.
const (
	CreateApp   Action = "create-app"
	ArchiveApp  Action = "archive-app"
	RestoreApp  Action = "restore-app"
	AddUser     Action = "add-user"
	ChangeUser  Action = "change-user"
	SetPassword Action = "set-password"
	IssueLink   Action = "issue-link"
	IssueToken  Action = "issue-token"
	RevokeToken Action = "revoke-token"
	Login       Action = "login"
	FailedLogin Action = "failed-login"
)

// AuditEntry is one thing that someone did.
type AuditEntry struct {
	ID          int64          `json:"id"`
	Time        time.Time      `json:"time"`
	Actor       string         `json:"actor"`
	Via         string         `json:"via,omitempty" doc:"The API token's name."`
	Action      Action         `json:"action"`
	App         string         `json:"app,omitempty"`
	Version     int64          `json:"version,omitempty"`
	Subject     string         `json:"subject,omitempty"` // a user, a token, a login's address or a rollback's target
	Reason      string         `json:"reason"`
	Remark      Remark         `json:"remark,omitempty"` // Reason, if that is Sluice's own
	Ends        time.Time      `json:"ends,omitzero" doc:"If it starts a temporary change, the end that this was first given."`
	Changes     []rules.Change `json:"changes"`
	MoreChanges int            `json:"moreChanges,omitempty" doc:"Those past the first 1000."`
}

// AuditFilter selects a page of the audit. A zero field selects everything.
type AuditFilter struct {
	App, Rule, Actor string
	From, To         time.Time
	Before           int64 // an entry's ID
	Limit            int
	MaxChanges       int // for each entry
}

// AuditPage is a page of the audit, newest first.
type AuditPage struct {
	Entries []AuditEntry `json:"entries"`
	Next    int64        `json:"next,omitempty" doc:"The value of before for the next page."`
}
