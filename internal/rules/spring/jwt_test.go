package spring

import (
	"testing"

	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/convert"
)

func TestRoutesBehindAnIssuerTakeItsTokens(t *testing.T) {
	const issuer = resourceServer + ".issuer-uri: https://id.example/shop/\n"
	discovered := rules.JWT{JWKS: "https://id.example/shop/.well-known/openid-configuration", Issuer: "https://id.example/shop/"}
	other := rules.JWT{JWKS: "https://other.example"}
	for name, c := range map[string]struct {
		more     string
		existing rules.JWT
		want     rules.JWT
		opens    bool
	}{
		"an issuer": {more: issuer, want: discovered, opens: true},
		"again":     {more: issuer, existing: discovered, want: discovered, opens: true},
		"keys and audiences": {
			more: resourceServer + ": {jwk-set-uri: 'https://id.example/keys', audiences: [shop, pay]}",
			want: rules.JWT{JWKS: "https://id.example/keys", Audience: "shop"}, opens: true,
		},
		"a placeholder":        {more: resourceServer + ".issuer-uri: ${ISSUER}"},
		"an inactive profile":  {more: "---\nspring.profiles: prod\n" + issuer},
		"the app has another":  {more: issuer, existing: other, want: other},
		"a second framework":   {more: issuer + "sa-token.timeout: 1", want: discovered},
		"a filter of your own": {more: issuer + "spring.cloud.gateway.default-filters: [Auth]", want: discovered},
	} {
		existing := rules.NewSet(rules.Settings{JWT: c.existing}, nil)
		result, err := Import([]byte(oneRoute+c.more), convert.Options{Desc: "d", Existing: existing})
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		set := existing.Overlay(result.Set)
		if set.Settings.JWT != c.want || len(set.Access) != 1 || set.Access[0].ListsAnyClaim() != c.opens {
			t.Errorf("%s: got %+v and %+v, with %v", name, set.Settings.JWT, set.Access, result.Findings)
		}
	}
}
