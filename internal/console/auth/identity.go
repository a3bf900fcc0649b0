package auth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"regexp"
	"strings"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
)

// identity is what an OpenID provider says of a person. Only the subject identifies them.
type identity struct {
	Subject  string `json:"sub"`
	Username string `json:"preferred_username"`
	Name     string `json:"name"`
	Email    string `json:"email"`
	Verified any    `json:"email_verified"` // some providers quote it
}

func (who identity) verifiedEmail() string {
	if fmt.Sprint(who.Verified) != "true" {
		return ""
	}
	return who.Email
}

// completed adds what UserInfo says, as a provider need put no more than the subject in an ID token.
// A name is for good, so a passing failure fails the login. A provider that refuses to say leaves who as it is.
func (who identity) completed(ctx context.Context, provider *oidc.Provider, tokens *oauth2.Token) (identity, error) {
	if who.verifiedEmail() != "" || provider.UserInfoEndpoint() == "" {
		return who, nil
	}
	var more identity
	info, err := provider.UserInfo(ctx, oauth2.StaticTokenSource(tokens))
	if err == nil {
		err = info.Claims(&more)
	}
	switch {
	case err != nil && mayPass(err) && cmp.Or(who.Username, who.Name) == "":
		return who, err
	case err != nil:
		slog.Warn("cannot read UserInfo; a new user is named after the ID token alone", "error", err)
		return who, nil
	case more.Subject != who.Subject:
		return who, errors.New("UserInfo is about another subject than the ID token")
	}
	who.Email, who.Verified = more.Email, more.Verified
	who.Username = cmp.Or(who.Username, more.Username)
	who.Name = cmp.Or(who.Name, more.Name)
	return who, nil
}

// mayPass tells an outage from a refusal. The library gives a status only as the start of its error's text.
func mayPass(err error) bool {
	_, unreachable := errors.AsType[*url.Error](err)
	return unreachable || strings.HasPrefix(err.Error(), "5") || strings.HasPrefix(err.Error(), "429")
}

var notInName = regexp.MustCompile(`[^\pL\pN\pM._@+-]+`)

// names are what to call a new user, in order: each serves if those before are taken or invalid.
func (who identity) names(issuer string) []string {
	name := []rune(strings.Trim(notInName.ReplaceAllString(cmp.Or(who.verifiedEmail(), who.Username, who.Name), "-"), "._@+-"))
	plain, mark := string(name[:min(len(name), 80)]), derived(issuer, who.Subject)[:8]
	return []string{plain, plain + "-" + mark, "user-" + mark}
}
