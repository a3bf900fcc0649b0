package control_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/convert"
	"github.com/sluice-gateway/sluice/internal/rules/foreign"
)

func TestOnlyAnAdminSetsTheJWKS(t *testing.T) {
	c, _ := startShop(t)
	believing := func(jwt rules.JWT) control.Change {
		return control.ReplaceAll(rules.NewSet(rules.Settings{JWT: jwt}, []rules.Rule{route("r")}))
	}
	wantForbidden := func(way string, err error) {
		t.Helper()
		if !fault.Is(err, fault.Forbidden) {
			t.Errorf("an editor changed it by %s: %v", way, err)
		}
	}
	c.MustPublish(control.Live, believing(rules.JWT{}))
	const file = `spring.security.oauth2.resourceserver.jwt.issuer-uri: https://id.example
spring.cloud.gateway.routes: [{id: r, uri: 'http://127.0.0.1:9', predicates: [Path=/r]}]`
	imported, _, err := c.Import(t.Context(), wei, "shop", foreign.File{Type: foreign.Routes, Data: []byte(file)}, convert.Options{Desc: "d"})
	if err != nil {
		t.Fatal(err)
	}
	_, err = c.TryPublish(wei, control.Live, imported)
	wantForbidden("import", err)

	c.MustPublish(control.Live, believing(rules.JWT{JWKS: "https://id.example/keys"}))
	for way, change := range map[string]control.Change{
		"a file":         believing(rules.JWT{JWKS: "https://other.example"}),
		"leaving it out": believing(rules.JWT{}),
		"rollback":       control.RollBack(2, ""),
	} {
		_, err := c.TryPublish(wei, control.Live, change)
		wantForbidden(way, err)
	}
	c.addApp("staging")
	c.stage(believing(rules.JWT{JWKS: "https://staging.example"}), record.Terms{})
	if _, err := c.TryPublish(wei, control.Live, c.promotion()); err != nil {
		t.Fatal(err)
	}
	if got := c.RulesAt(control.Live).Settings.JWT.JWKS; got != "https://id.example/keys" {
		t.Errorf("a promotion made it %s", got)
	}
	for field, value := range map[string]string{"jwt.jwks": `"https://other.example"`, "JWT": `{"JWKS": "https://other.example"}`} {
		step := record.Intent{App: "shop", Changes: []rules.Amendment{{Set: map[string]json.RawMessage{field: []byte(value)}}}}
		_, err := c.SavePlan(t.Context(), wei, sale(time.Now().Add(time.Hour), time.Time{}, step), true)
		wantForbidden("a plan that sets "+field, err)
	}
	if _, err := c.TryPublish(wei, control.Live, believing(rules.JWT{JWKS: "https://id.example/keys", Audience: "shop"})); err != nil {
		t.Errorf("an editor could not set the audience: %v", err)
	}
}
