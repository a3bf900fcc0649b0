package api

import (
	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// ErrorContentType is that of an Error.
const ErrorContentType = "application/problem+json"

// Error is a console's refusal, in the form of RFC 9457.
type Error struct {
	Title    string         `json:"title"`
	Status   int            `json:"status"`
	Detail   string         `json:"detail"`
	Problems rules.Problems `json:"problems"`
	*Conflict
}

func (e *Error) Error() string { return e.Detail }

// Conflict is the part of an Error that says that others have changed the same rules.
type Conflict struct {
	Version     int64               `json:"version" doc:"In a clash of edits, the live version."`
	Rules       []string            `json:"conflicts" doc:"The rules that clash."`
	Theirs      []rules.Change      `json:"theirs" doc:"What others changed in them."`
	By          []record.AuditEntry `json:"by" doc:"Who did so and why, oldest first."`
	OutsideFile bool                `json:"outsideFile" doc:"They did so outside the rule file, since its last apply."`
}
