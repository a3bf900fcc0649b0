package web

import (
	"net/http"

	"github.com/sluice-gateway/sluice/internal/api"
	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/auth"
	"github.com/sluice-gateway/sluice/internal/fault"
)

func (s *Server) listTokens(r *http.Request, actor record.Actor, _, _ api.None) (api.TokenList, error) {
	tokens, err := s.Auth.Tokens(r.Context(), actor)
	return api.TokenList{Tokens: tokens}, err
}

func (s *Server) issueToken(r *http.Request, actor record.Actor, _ api.None, body api.NewToken) (api.IssuedToken, error) {
	issue, owner := s.Auth.IssueTokenOn, body.App
	if body.User != "" {
		issue, owner = s.Auth.IssueServiceToken, body.User
	}
	if body.User != "" && body.App != "" {
		return api.IssuedToken{}, fault.Field("app", "a token is of an app or of a service account, not of both")
	}
	token, secret, err := issue(r.Context(), actor, owner, body.Name, body.TokenTerms)
	return api.IssuedToken{Token: token, Secret: secret}, err
}

func (s *Server) revokeToken(r *http.Request, actor record.Actor, p api.ByID, _ api.None) (api.Done, error) {
	return api.Done{}, s.Auth.RevokeToken(r.Context(), actor, p.ID)
}

func (s *Server) listUsers(r *http.Request, actor record.Actor, _, _ api.None) (api.UserList, error) {
	users, err := s.Auth.Users(r.Context(), actor)
	return api.UserList{Users: users}, err
}

func (s *Server) addUser(r *http.Request, actor record.Actor, _ api.None, body api.NewUser) (api.AddedUser, error) {
	if body.Service {
		return api.AddedUser{}, s.Auth.AddServiceAccount(r.Context(), actor, body.Name, body.Password, body.Rights)
	}
	link, err := s.Auth.AddUser(r.Context(), actor, body.Name, body.Password, body.Rights)
	if link == "" {
		return api.AddedUser{}, err
	}
	return api.AddedUser{Link: linkURL(r, link)}, err
}

func (s *Server) updateUser(r *http.Request, actor record.Actor, p api.ByName, edit record.UserEdit) (api.Done, error) {
	return api.Done{}, s.Auth.UpdateUser(r.Context(), actor, p.Name, edit)
}

func (s *Server) issuePasswordLink(r *http.Request, actor record.Actor, p api.ByName, _ api.None) (api.PasswordLink, error) {
	link, err := s.Auth.PasswordLink(r.Context(), actor, p.Name)
	return api.PasswordLink{Link: linkURL(r, link)}, err
}

func linkURL(r *http.Request, secret string) string { return origin(r) + auth.LinkPath(secret) }

// origin is the console's address as this caller reached it.
func origin(r *http.Request) string {
	if overTLS(r) {
		return "https://" + r.Host
	}
	return "http://" + r.Host
}

// overTLS takes the caller's word for a proxy: a lie only spoils their own cookie and links.
func overTLS(r *http.Request) bool {
	return r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https"
}
