package main

import (
	"context"
	"fmt"
	"os"

	"github.com/sluice-gateway/sluice/internal/api"
	"github.com/sluice-gateway/sluice/internal/api/client"
	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/rules"
)

type signingKeyCommands struct {
	ClientFlags
	Print   printKeyCommand   `cmd:"" default:"withargs" help:"Print the public key that a gateway's --trust takes."`
	Status  keyStatusCommand  `cmd:"" help:"Show which key each instance goes by."`
	Replace replaceKeyCommand `cmd:"" help:"Make a new key. Instances follow with no restart, and then refuse the old one."`
}

type printKeyCommand struct{}

func (*printKeyCommand) Run(ctx context.Context, console *client.Client) error {
	return printLine(console.SigningKey(ctx))
}

type keyStatusCommand struct{ OutputFlag }

func (c *keyStatusCommand) Run(ctx context.Context, console *client.Client) error {
	status, err := console.KeyStatus(ctx)
	return show(c.OutputFlag, status, client.KeyStatusText, err)
}

type replaceKeyCommand struct {
	OutputFlag
	Reason string `short:"m" required:"" placeholder:"TEXT" help:"Why; it goes into the audit."`
	CutOff bool   `help:"Go ahead though some instances are too old to follow a new key."`
}

func (c *replaceKeyCommand) Run(ctx context.Context, console *client.Client) error {
	status, err := console.ReplaceKey(ctx, c.Reason, c.CutOff)
	if err == nil {
		fmt.Fprintln(os.Stderr, "The key is replaced, and `sluice signing-key status` shows instances move.\n"+
			"Take a new backup, as older ones do not have this key. Then put it in every --trust flag.")
	}
	return show(c.OutputFlag, status, func(s record.KeyStatus) string { return s.Key + "\n" }, err)
}

// ExpiryFlag goes with every new token.
type ExpiryFlag struct {
	ExpiresIn *rules.Duration `placeholder:"90d" help:"How long the token works. Without it, until it is revoked."`
}

func secretText(t api.IssuedToken) string { return t.Secret + "\n" }

type serviceAccountsCommands struct {
	ClientFlags
	List  listServiceAccountsCommand `cmd:"" default:"withargs" help:"List service accounts."`
	Add   addServiceAccountCommand   `cmd:"" help:"Add an account for a program. It cannot log in, or approve."`
	Set   setUserCommand             `cmd:"" help:"Change an account's roles, or disable it. What is not given stays."`
	Token serviceTokenCommand        `cmd:"" help:"Print a new token of an account. It is shown only once."`
}

type listServiceAccountsCommand struct{ OutputFlag }

func (c *listServiceAccountsCommand) Run(ctx context.Context, console *client.Client) error {
	accounts, err := console.ServiceAccounts(ctx)
	return show(c.OutputFlag, accounts, client.UsersText, err)
}

type addServiceAccountCommand struct {
	Name    string                 `arg:"" help:"The account."`
	Role    record.Role            `default:"none" placeholder:"ROLE" help:"Its role in every app: none (default), viewer or editor."`
	AppRole map[string]record.Role `mapsep:"," placeholder:"APP=ROLE" help:"A higher role in one app."`
}

func (c *addServiceAccountCommand) Run(ctx context.Context, console *client.Client) error {
	return console.AddServiceAccount(ctx, c.Name, record.Rights{Role: c.Role, Apps: c.AppRole})
}

type serviceTokenCommand struct {
	OutputFlag
	ExpiryFlag
	Account string `arg:"" help:"The service account."`
	Name    string `arg:"" help:"What to call the token."`
}

func (c *serviceTokenCommand) Run(ctx context.Context, console *client.Client) error {
	token, err := console.IssueServiceToken(ctx, c.Account, c.Name, record.TokenTerms{ExpiresIn: c.ExpiresIn})
	return show(c.OutputFlag, token, secretText, err)
}
