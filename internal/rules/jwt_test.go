package rules_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/internal/rules"
)

func TestTokensAndBodiesAreChecked(t *testing.T) {
	keyed := func(key string) string {
		return "limits: [{name: l, desc: d, resource: '*', threshold: 1, key: ['" + key + "']}]\n"
	}
	for file, want := range map[string]string{
		keyed("jwt:"):                                       "write jwt:CLAIM",
		keyed("body:newPassword"):                           "names a password",
		keyed("body:items[0]"):                              "is no field's name",
		keyed("body:_"):                                     "is no field's name",
		keyed("body:用户.user_id"):                            "reads every request",
		keyed("jwt:sub"):                                    "--jwt-secret",
		"settings: {jwt: {jwks: id.example}}":               "must be an http:// or https:// URL",
		"settings: {jwt: {jwks: 'https://a:b@id.example'}}": "no password",
		"settings: {jwt: {jwks: 'http://id.example', audience: a}}":   "plain HTTP",
		"settings: {jwt: {jwks: 'https://id.example'}}":               "another service",
		"settings: {jwt: {jwks: 'https://id.example', secret: hush}}": "secret",
	} {
		set, err := rules.Parse([]byte(file))
		said := fmt.Sprint(err)
		if err == nil {
			said = fmt.Sprint([]rules.Problem(rules.Lint(set)))
		}
		if !strings.Contains(said, want) {
			t.Errorf("%s: %s, want %s", file, said, want)
		}
	}
}
