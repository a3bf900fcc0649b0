package main

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/auth"
)

// AccessFlags say how people reach a console and log in to it.
type AccessFlags struct {
	PublicURL        string      `name:"public-url" placeholder:"URL" help:"The console as people open it: for links in alerts, and the way back from single sign-on."`
	OIDCIssuer       string      `name:"oidc-issuer" and:"oidc" placeholder:"URL" help:"An OpenID provider to offer single sign-on through."`
	OIDCClientID     string      `name:"oidc-client-id" and:"oidc" placeholder:"ID" help:"The console's client ID there."`
	OIDCClientSecret string      `name:"oidc-client-secret" placeholder:"TEXT" help:"Its secret. Prefer the variable, as others can read a command line."`
	OIDCRole         record.Role `name:"oidc-role" default:"none" enum:"none,viewer,editor" help:"Role in all apps after a first single sign-on: none, viewer or editor (default: ${default})."`
}

func (f AccessFlags) publicURL() (string, error) {
	if f.PublicURL == "" {
		return "", nil
	}
	u, err := url.Parse(strings.TrimRight(f.PublicURL, "/"))
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" || u.String() != u.Scheme+"://"+u.Host {
		return "", errors.New("--public-url must be a URL with no path, such as https://sluice.example.com")
	}
	return u.String(), nil
}

// oidc is nil without --oidc-issuer.
func (f AccessFlags) oidc(service *auth.Service) (*auth.OIDC, error) {
	if f.OIDCIssuer == "" {
		return nil, nil
	}
	oidc, err := service.OIDC(auth.OIDCConfig{Issuer: f.OIDCIssuer, ClientID: f.OIDCClientID, ClientSecret: f.OIDCClientSecret, Role: f.OIDCRole})
	if err != nil {
		return nil, fmt.Errorf("--oidc-issuer: %w", err)
	}
	return oidc, nil
}
