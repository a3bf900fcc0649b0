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

// NewToken asks for a token for an app's instances, or for its tier table.
type NewToken struct {
	App  string `json:"app" jsonschema:"required"`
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
}

// AddedUser answers a NewUser.
type AddedUser struct {
	Link string `json:"link,omitempty" doc:"Where the user chooses a password, if none was given."`
}

// PasswordLink is where a user chooses a new password, once.
type PasswordLink struct {
	Link string `json:"link"`
}
