package web

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-chi/chi/v5"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/convert"
	"github.com/sluice-gateway/sluice/internal/wire"
)

type openAPIDocument struct {
	Paths      map[string]map[string]any
	Components struct {
		Schemas map[string]struct{ Properties map[string]any }
	}
}

func servedOpenAPI(t *testing.T) (document openAPIDocument) {
	t.Helper()
	answer := httptest.NewRecorder()
	new(Server).Router().ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/api/v1/openapi.json", nil))
	if err := json.Unmarshal(answer.Body.Bytes(), &document); err != nil || answer.Code != http.StatusOK {
		t.Fatalf("status %d, error %v", answer.Code, err)
	}
	return document
}

func sameNames(t *testing.T, what string, documented, actual []string) {
	t.Helper()
	for _, name := range actual {
		if !slices.Contains(documented, name) {
			t.Errorf("openapi.json lacks the %s %s", what, name)
		}
	}
	for _, name := range documented {
		if !slices.Contains(actual, name) {
			t.Errorf("openapi.json has the %s %s, which does not exist", what, name)
		}
	}
}

func TestOpenAPIListsTheRoutersCalls(t *testing.T) {
	var documented, routed []string
	for path, operations := range servedOpenAPI(t).Paths {
		for method := range operations {
			documented = append(documented, strings.ToUpper(method)+" "+path)
		}
	}
	err := chi.Walk(new(Server).Router(), func(method, route string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
		if path, ok := strings.CutPrefix(route, "/api/v1"); ok {
			routed = append(routed, method+" "+path)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	sameNames(t, "call", documented, routed)
}

func TestOpenAPISchemasHaveTheAnswersFields(t *testing.T) {
	schemas := servedOpenAPI(t).Components.Schemas
	for name, value := range map[string]any{
		"App": record.AppStatus{}, "AuditEntry": record.AuditEntry{}, "AuditPage": record.AuditPage{}, "Change": rules.Change{},
		"Delivery": record.Delivery{}, "Finding": convert.Finding{}, "Instance": record.Instance{}, "Outcome": record.Outcome{},
		"Point": record.Point{}, "Problem": rules.Problem{}, "Rate": record.Rate{}, "Release": record.Release{},
		"RuleFile": rules.Set{}, "Rules": record.Rules{}, "RuleState": wire.RuleState{}, "Token": record.Token{},
		"TopKeys": record.TopKeys{}, "KeyCount": wire.KeyCount{}, "Refusals": record.Refusals{}, "Refusal": record.Refusal{},
		"Explanation": record.Explanation{}, "Meeting": wire.Meeting{},
		"Alert": record.Alert{}, "Channel": record.Channel{}, "ChannelEdit": record.ChannelEdit{}, "Incident": record.Incident{},
		"Overview": record.Overview{}, "Refusing": record.Refusing{}, "Trouble": record.Trouble{},
		"Plan": record.Plan{}, "Step": record.Step{}, "Guard": record.Guard{}, "Breach": record.Breach{}, "Amendment": rules.Amendment{},
		"Forecast": record.Forecast{}, "RuleForecast": record.RuleForecast{}, "Advice": record.Advice{}, "Lint": record.Lint{},
		"Funnel": record.Funnel{}, "Stage": record.Stage{},
		"Traffic": record.Traffic{}, "User": record.User{},
		"Sentinel": record.SentinelStatus{}, "Drift": record.DriftDiff{}, "Resource": record.Resource{},
	} {
		var fields []string
		for _, field := range reflect.VisibleFields(reflect.TypeOf(value)) {
			if tag, _, _ := strings.Cut(field.Tag.Get("json"), ","); tag != "" && tag != "-" {
				fields = append(fields, tag)
			}
		}
		sameNames(t, "field of "+name, slices.Collect(maps.Keys(schemas[name].Properties)), fields)
	}
	for _, ref := range regexp.MustCompile(`#/components/schemas/(\w+)`).FindAllSubmatch(openAPI, -1) {
		if _, ok := schemas[string(ref[1])]; !ok {
			t.Errorf("%s leads nowhere", ref[0])
		}
	}
}
