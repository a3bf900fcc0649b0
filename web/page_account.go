package web

import (
	"net/http"
	"slices"

	"github.com/a-h/templ"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/ui"
)

// tokenList lists an app's tokens or, for "", the actor's own, after issuing the one that a form asks for.
func (s *Server) tokenList(r *http.Request, actor record.Actor, app string) (list ui.TokenList, status int, err error) {
	status = http.StatusOK
	if r.PostForm.Has("name") {
		list.Secret, err = s.issueTokenOnce(r, actor, app, record.TokenTerms{})
		if err != nil {
			f, meant := explain(err)
			if !meant {
				return list, 0, err
			}
			list.Form, status = ui.Form{Values: r.PostForm, Problems: f.problems}, f.status
		}
	}
	list.Tokens, err = s.tokensOf(r, actor, app)
	list.Tokens = slices.DeleteFunc(list.Tokens, func(t record.Token) bool { return t.Scope != "" }) // the Tiers page has those
	return list, status, err
}

func (s *Server) tokensOf(r *http.Request, actor record.Actor, app string) ([]record.Token, error) {
	tokens, err := s.Auth.Tokens(r.Context(), actor)
	return slices.DeleteFunc(tokens, func(t record.Token) bool { return t.App != app || app == "" && t.User != actor.Name }), err
}

// issueTokenOnce issues the token that a form asks for.
func (s *Server) issueTokenOnce(r *http.Request, actor record.Actor, app string, terms record.TokenTerms) (secret string, err error) {
	tokens, err := s.tokensOf(r, actor, app)
	if err != nil {
		return "", err
	}
	name, life, err := readTokenForm(r.PostForm, tokens)
	if err != nil {
		return "", err
	}
	terms.ExpiresIn = life
	_, secret, err = s.Auth.IssueTokenOn(r.Context(), actor, app, name, terms)
	return secret, err
}

func (s *Server) accountPage(r *http.Request, actor record.Actor) (reply, error) {
	tokens, status, err := s.tokenList(r, actor, "")
	return reply{status: status, body: ui.Account(tokens, ui.Form{})}, err
}

func (s *Server) changePassword(r *http.Request, actor record.Actor) (reply, error) {
	secret, err := s.Auth.ChangePassword(r.Context(), actor, r.PostForm.Get("current"), r.PostForm.Get("password"), s.ClientAddr(r))
	if err != nil {
		return refill(r, err, func(f ui.Form) (templ.Component, error) {
			tokens, _, err := s.tokenList(r, actor, "")
			return ui.Account(tokens, f), err
		})
	}
	return enter(r, "/account?changed=password", secret), nil
}

func (s *Server) revokeTokenForm(r *http.Request, actor record.Actor) (reply, error) {
	err := s.Auth.RevokeToken(r.Context(), actor, pathID(r, "id"))
	return redirect(localPath(r.PostForm.Get("next"))), err
}
