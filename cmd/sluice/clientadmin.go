package main

import (
	"context"
	"fmt"
	"maps"

	"github.com/sluice-gateway/sluice/internal/api/client"
	"github.com/sluice-gateway/sluice/internal/api/record"
)

func printLine(text string, err error) error {
	if err == nil {
		_, err = fmt.Println(text)
	}
	return err
}

type appsCommands struct {
	ClientFlags
	List    listAppsCommand   `cmd:"" default:"withargs" help:"List apps and how their live releases stand."`
	Create  createAppCommand  `cmd:"" help:"Add an app with no rules, unless it exists."`
	Archive archiveAppCommand `cmd:"" help:"Close an app to changes. Its history stays, and its instances keep their rules."`
	Restore restoreAppCommand `cmd:"" help:"Open an archived app again."`
}

type listAppsCommand struct{ OutputFlag }

func (c *listAppsCommand) Run(ctx context.Context, console *client.Client) error {
	apps, err := console.Apps(ctx)
	return show(c.OutputFlag, apps, client.AppsText, err)
}

type createAppCommand struct {
	Name string `arg:"" help:"The app."`
}

func (c *createAppCommand) Run(ctx context.Context, console *client.Client) error {
	return console.CreateApp(ctx, c.Name)
}

type archiveAppCommand struct {
	Name   string `arg:"" help:"The app."`
	Reason string `short:"m" required:"" placeholder:"TEXT" help:"Why; it goes into the audit."`
}

func (c *archiveAppCommand) Run(ctx context.Context, console *client.Client) error {
	return console.Archive(ctx, c.Name, c.Reason)
}

type restoreAppCommand archiveAppCommand

func (c *restoreAppCommand) Run(ctx context.Context, console *client.Client) error {
	return console.Restore(ctx, c.Name, c.Reason)
}

type tokensCommands struct {
	ClientFlags
	List   listTokensCommand  `cmd:"" default:"withargs" help:"List the tokens that you may revoke."`
	Issue  issueTokenCommand  `cmd:"" help:"Print a new token for an app's instances, or for its tier table. It is shown only once."`
	Revoke revokeTokenCommand `cmd:"" help:"End a token at once."`
}

type listTokensCommand struct{ OutputFlag }

func (c *listTokensCommand) Run(ctx context.Context, console *client.Client) error {
	tokens, err := console.Tokens(ctx)
	return show(c.OutputFlag, tokens, client.TokensText, err)
}

type issueTokenCommand struct {
	OutputFlag
	ExpiryFlag
	App           string            `required:"" placeholder:"NAME" help:"The app whose rules the token may read."`
	Scope         record.TokenScope `placeholder:"SCOPE" help:"With tiers, the token can only change the app's tier table."`
	SkipsApproval bool              `help:"With --scope tiers: its changes never wait for approval."`
	Name          string            `arg:"" help:"What to call the token."`
}

func (c *issueTokenCommand) Run(ctx context.Context, console *client.Client) error {
	terms := record.TokenTerms{Scope: c.Scope, SkipsApproval: c.SkipsApproval, ExpiresIn: c.ExpiresIn}
	token, err := console.IssueToken(ctx, c.App, c.Name, terms)
	return show(c.OutputFlag, token, secretText, err)
}

type revokeTokenCommand struct {
	ID int64 `arg:"" help:"The token's ID, from the list."`
}

func (c *revokeTokenCommand) Run(ctx context.Context, console *client.Client) error {
	return console.RevokeToken(ctx, c.ID)
}

type usersCommands struct {
	ClientFlags
	List         listUsersCommand    `cmd:"" default:"withargs" help:"List users."`
	Add          addUserCommand      `cmd:"" help:"Add a user, and print the link at which they choose a password."`
	Set          setUserCommand      `cmd:"" help:"Change a user's roles, or disable them. What is not given stays."`
	PasswordLink passwordLinkCommand `cmd:"" help:"Print a link at which a user chooses a new password."`
}

type listUsersCommand struct{ OutputFlag }

func (c *listUsersCommand) Run(ctx context.Context, console *client.Client) error {
	users, err := console.Users(ctx)
	return show(c.OutputFlag, users, client.UsersText, err)
}

// UserFlags name a user and roles to give them.
type UserFlags struct {
	Name    string                 `arg:"" help:"The user."`
	Role    record.Role            `placeholder:"ROLE" help:"Their role in every app: none, viewer, editor or admin. A new user is a viewer."`
	AppRole map[string]record.Role `mapsep:"," placeholder:"APP=ROLE" help:"A higher role in one app; none takes it away."`
}

func (f UserFlags) over(rights record.Rights) record.Rights {
	if f.Role != "" {
		rights.Role = f.Role
	}
	apps := map[string]record.Role{}
	maps.Copy(apps, rights.Apps)
	maps.Copy(apps, f.AppRole)
	maps.DeleteFunc(apps, func(_ string, role record.Role) bool { return role == record.NoRole })
	return record.Rights{Role: rights.Role, Apps: apps}
}

type addUserCommand struct{ UserFlags }

func (c *addUserCommand) Run(ctx context.Context, console *client.Client) error {
	return printLine(console.AddUser(ctx, c.Name, c.over(record.Rights{Role: record.Viewer})))
}

type setUserCommand struct {
	UserFlags
	Disabled *bool `negatable:"" help:"Stop them from logging in, and their tokens from working."`
}

func (c *setUserCommand) Run(ctx context.Context, console *client.Client) error {
	return console.ChangeUser(ctx, c.Name, func(user *record.User) {
		if user.Rights = c.over(user.Rights); c.Disabled != nil {
			user.Disabled = *c.Disabled
		}
	})
}

type passwordLinkCommand struct {
	Name string `arg:"" help:"The user."`
}

func (c *passwordLinkCommand) Run(ctx context.Context, console *client.Client) error {
	return printLine(console.PasswordLink(ctx, c.Name))
}
