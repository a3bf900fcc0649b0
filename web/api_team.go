package web

import (
	"net/http"
	"strconv"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/auth"
)

func (s *Server) listTokens(r *http.Request, actor record.Actor) (any, error) {
	tokens, err := s.Auth.Tokens(r.Context(), actor)
	return object{"tokens": tokens}, err
}

func (s *Server) issueToken(r *http.Request, actor record.Actor) (any, error) {
	body, err := decode[struct {
		App  string `json:"app"`
		Name string `json:"name"`
	}](r)
	if err != nil {
		return nil, err
	}
	token, secret, err := s.Auth.IssueToken(r.Context(), actor, body.App, body.Name)
	return struct {
		record.Token
		Secret string `json:"token"`
	}{token, secret}, err
}

func (s *Server) revokeToken(r *http.Request, actor record.Actor) (any, error) {
	id, _ := strconv.ParseInt(pathValue(r, "id"), 10, 64) // no token has the ID 0
	return object{}, s.Auth.RevokeToken(r.Context(), actor, id)
}

func (s *Server) listUsers(r *http.Request, actor record.Actor) (any, error) {
	users, err := s.Auth.Users(r.Context(), actor)
	return object{"users": users}, err
}

func (s *Server) addUser(r *http.Request, actor record.Actor) (any, error) {
	body, err := decode[struct {
		Name     string `json:"name"`
		Password string `json:"password"`
		record.Rights
	}](r)
	if err != nil {
		return nil, err
	}
	link, err := s.Auth.AddUser(r.Context(), actor, body.Name, body.Password, body.Rights)
	if link == "" {
		return object{}, err
	}
	return object{"link": linkURL(r, link)}, err
}

func (s *Server) updateUser(r *http.Request, actor record.Actor) (any, error) {
	body, err := decode[record.UserEdit](r)
	if err != nil {
		return nil, err
	}
	return object{}, s.Auth.UpdateUser(r.Context(), actor, pathValue(r, "name"), body)
}

func (s *Server) issuePasswordLink(r *http.Request, actor record.Actor) (any, error) {
	link, err := s.Auth.PasswordLink(r.Context(), actor, pathValue(r, "name"))
	return object{"link": linkURL(r, link)}, err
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
