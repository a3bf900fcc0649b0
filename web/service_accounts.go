package web

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/a-h/templ"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/ui"
)

func (s *Server) addServiceAccountForm(r *http.Request, actor record.Actor) (reply, error) {
	name := strings.TrimSpace(r.PostForm.Get("name"))
	if err := s.Auth.AddServiceAccount(r.Context(), actor, name, r.PostForm.Get("password"), rightsOf(r.PostForm)); err != nil {
		return refill(r, err, func(f ui.Form) (templ.Component, error) { return s.team(r, actor, f) })
	}
	return redirect(ui.UserLink(name)), nil
}

func (s *Server) issueServiceTokenForm(r *http.Request, actor record.Actor) (reply, error) {
	account := pathValue(r, "name")
	secret, err := s.issueServiceTokenOnce(r, actor, account)
	if err != nil {
		return refill(r, err, func(f ui.Form) (templ.Component, error) {
			return s.member(r, actor, ui.Member{Name: account, Issued: ui.TokenList{Form: f}})
		})
	}
	page, err := s.member(r, actor, ui.Member{Name: account, Issued: ui.TokenList{Secret: secret}})
	return show(page), err
}

func (s *Server) issueServiceTokenOnce(r *http.Request, actor record.Actor, account string) (secret string, err error) {
	tokens, err := s.Auth.Tokens(r.Context(), actor)
	if err != nil {
		return "", err
	}
	tokens = slices.DeleteFunc(tokens, func(t record.Token) bool { return !strings.EqualFold(t.User, account) })
	name, life, err := readTokenForm(r.PostForm, tokens)
	if err != nil {
		return "", err
	}
	_, secret, err = s.Auth.IssueServiceToken(r.Context(), actor, account, name, record.TokenTerms{ExpiresIn: life})
	return secret, err
}

// readTokenForm refuses the name of one of others, so that a form sent again after a lost answer makes no second token.
func readTokenForm(form url.Values, others []record.Token) (name string, life *rules.Duration, err error) {
	name = strings.TrimSpace(form.Get("name"))
	if slices.ContainsFunc(others, func(t record.Token) bool { return t.Name == name }) {
		return "", nil, fault.Field("name", "there is a token %q already: revoke it, or choose another name", name).WithKind(fault.Conflict)
	}
	if form.Get("expiresIn") == "" {
		return name, nil, nil
	}
	life = new(rules.Duration)
	if life.UnmarshalText([]byte(form.Get("expiresIn"))) != nil {
		return "", nil, fault.Field("expiresIn", "a token lasts from a second to ten years, or has no expiry")
	}
	return name, life, nil
}
