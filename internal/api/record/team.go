package record

import (
	"slices"
	"time"
)

// Role is what someone may do in an app. Each includes those before it.
type Role string

// The roles.
const (
	NoRole Role = "none"
	Viewer Role = "viewer"
	Editor Role = "editor"
	Admin  Role = "admin" // may also change upstreams, issue tokens and archive
)

// Roles lists the roles from least to most.
var Roles = []Role{NoRole, Viewer, Editor, Admin}

// Includes reports whether r allows all that other does.
func (r Role) Includes(other Role) bool { return slices.Index(Roles, r) >= slices.Index(Roles, other) }

// Rights are a role in every app, raised in some. An Admin of every app also
// manages the team.
type Rights struct {
	Role Role            `json:"role" jsonschema:"required"`
	Apps map[string]Role `json:"apps,omitempty"`
}

// Can reports whether the rights include role in app, or in every app if that is "".
func (r Rights) Can(role Role, app string) bool {
	return r.Role.Includes(role) || r.Apps[app].Includes(role)
}

// User is a person who can log in, or a service account.
type User struct {
	ID   int64  `json:"-"`
	Name string `json:"name"`
	Rights
	Disabled bool      `json:"disabled"`
	Created  time.Time `json:"created"`
	Issuer   string    `json:"issuer,omitempty" doc:"The OpenID provider that they come from."`
	Service  bool      `json:"service,omitempty" doc:"An account for a program: it has tokens, and cannot log in or approve."`
	AddedBy  string    `json:"addedBy,omitempty" doc:"Who added a service account. They cannot approve what it asks."`
}

// Standing is what an admin sets of a user.
type Standing struct {
	Rights
	Disabled bool `json:"disabled"`
}

// Standing returns the user's.
func (u User) Standing() Standing { return Standing{u.Rights, u.Disabled} }

// UserEdit replaces a user's rights.
type UserEdit struct {
	Rights
	Disabled *bool `json:"disabled,omitempty" doc:"Left as it is if absent."`
	// Base, if given, is what the editor saw. The edit is refused if that no longer holds.
	Base *Standing `json:"base,omitempty" doc:"The user as you read them. The answer is 409 if they have changed since."`
}

// Token is an API token of a user or a token of an app. Only its
// hash is stored.
type Token struct {
	ID   int64  `json:"id"`
	Name string `json:"name"`
	User string `json:"user,omitempty"`
	App  string `json:"app,omitempty"`
	TokenTerms
	Created  time.Time `json:"created"`
	IssuedBy string    `json:"issuedBy,omitempty"`
	Expires  time.Time `json:"expires,omitzero"`
	Expired  bool      `json:"expired,omitempty"`
	LastUsed time.Time `json:"lastUsed,omitzero" doc:"Exact to a minute."`
	// BehindIssuer is the Actor.Behind of IssuedBy.
	BehindIssuer []string `json:"-"`
}

// Actor is who makes a call.
type Actor struct {
	Name   string
	UserID int64  // 0 unless a person or a service account
	Via    string // the name of the token used
	Rights
	// InstanceOf is the app whose rules an instance token may read and report on.
	InstanceOf string
	// TiersOf is the app whose tier table a token may change. With SkipsApproval, its changes never wait.
	TiersOf       string
	SkipsApproval bool
	Bootstrap     bool
	TokenID       int64 // of a stored instance token
	Service       bool  // it is a service account
	// Behind names those who may hold a service account's token or a tier token.
	Behind []string
}

// System is Sluice acting by itself.
var System = Actor{Name: "sluice", Rights: Rights{Role: Admin}}

// Did starts the audit entry of something that a does.
func (a Actor) Did(action Action) AuditEntry {
	return AuditEntry{Actor: a.Name, Via: a.Via, Action: action}
}
