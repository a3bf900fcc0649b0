package api

import "github.com/sluice-gateway/sluice/internal/api/record"

// AlertList is the alerts that the caller may view.
type AlertList struct {
	Alerts []record.Alert `json:"alerts"`
}

// ChannelList is where alerts can go.
type ChannelList struct {
	Channels []record.Channel `json:"channels"`
}

// TokenList is the tokens that the caller may revoke.
type TokenList struct {
	Tokens []record.Token `json:"tokens"`
}

// NewToken asks for a token for an app's instances, for its tier table, or of a service account.
type NewToken struct {
	App  string `json:"app,omitempty"`
	User string `json:"user,omitempty" doc:"A service account, in place of app. This needs an admin of all apps."`
	Name string `json:"name" jsonschema:"required"`
	record.TokenTerms
}

// IssuedToken is a token with its secret.
type IssuedToken struct {
	record.Token
	Secret string `json:"token" doc:"The secret, given only here."`
}

// UserList is the team.
type UserList struct {
	Users []record.User `json:"users"`
}

// NewUser asks for a user.
type NewUser struct {
	Name string `json:"name" jsonschema:"required"`
	record.Rights
	Password string `json:"password,omitempty"`
	Service  bool   `json:"service,omitempty" doc:"Add a service account, which has tokens and cannot log in."`
}

// AddedUser answers a NewUser.
type AddedUser struct {
	Link string `json:"link,omitempty" doc:"Where the user chooses a password, if none was given."`
}

// PasswordLink is where a user chooses a new password, once.
type PasswordLink struct {
	Link string `json:"link"`
}
