package web

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/sluice-gateway/sluice/internal/api"
	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/rules/schema"
	"github.com/sluice-gateway/sluice/internal/wire"
)

func served(t *testing.T, path string) []byte {
	t.Helper()
	answer := httptest.NewRecorder()
	new(Server).Router().ServeHTTP(answer, httptest.NewRequest(http.MethodGet, path, nil))
	if answer.Code != http.StatusOK {
		t.Fatalf("%s: status %d", path, answer.Code)
	}
	return answer.Body.Bytes()
}

func TestOpenAPIListsTheRoutersCalls(t *testing.T) {
	var document struct{ Paths map[string]map[string]any }
	must(0, json.Unmarshal(served(t, "/api/v1/openapi.json"), &document))
	routed := map[string]bool{}
	must(0, chi.Walk(new(Server).Router(), func(method, route string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
		if path, ok := strings.CutPrefix(route, api.Prefix); ok {
			routed[method+" "+path] = true
			if document.Paths[path][strings.ToLower(method)] == nil {
				t.Errorf("%s %s is served, but not declared in internal/api", method, path)
			}
		}
		return nil
	}))
	for _, op := range api.Operations() {
		if !routed[op.Method+" "+op.Path] {
			t.Errorf("%s is declared, but has no handler in apiRoutes", op.ID)
		}
	}
	if declared := api.OpenUplink.URL(api.OfApp{App: "a b"}); declared != wire.UplinkPath("a b") {
		t.Errorf("instances call %s, and not %s", wire.UplinkPath("a b"), declared)
	}
}

func TestTheRuleFilesSchemaNeedsNoToken(t *testing.T) {
	if !slices.Equal(served(t, "/api/v1/rules.schema.json"), schema.File()) {
		t.Error("the console serves another schema than that of the rule file")
	}
}

// TestEveryRouteAsEveryCaller holds the console to rights. Where a path names no app, what the call finds decides who may make it.
func TestDeclaredRolesAreThoseEnforced(t *testing.T) {
	levels := map[api.Role]level{
		api.Public: nobody, api.AnyToken: anyUser, api.Owner: anyUser, api.Viewer: appViewer, api.Editor: appEditor, api.Admin: appAdmin,
		api.TeamAdmin: teamAdmin, api.Instance: instance, api.TierEditor: appEditor,
	}
	for _, op := range api.Operations() {
		declared, enforced := levels[op.Role], rights[op.Method+" "+api.Prefix+op.Path].least
		byApp := declared >= appViewer && declared <= appAdmin
		if byApp && !strings.Contains(op.Path, "{app}") && enforced != nobody {
			continue
		}
		if declared != enforced {
			t.Errorf("%s is declared for %s, but serves level %d", op.ID, op.Role, enforced)
		}
	}
}

func readBack[Params, Request, Answer any](t *testing.T, call api.Call[Params, Request, Answer], sent, want Params) {
	t.Helper()
	var got Params
	router := chi.NewRouter()
	router.Get(api.Prefix+call.Path, func(_ http.ResponseWriter, r *http.Request) { got = must(readParams[Params](r)) })
	router.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, call.URL(sent), nil))
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s is read as %+v, want %+v", call.URL(sent), got, want)
	}
}

func TestParametersArriveAsTheyWereSent(t *testing.T) {
	noon := time.Date(2030, 11, 11, 12, 0, 0, 5, time.UTC)
	traffic := api.TrafficParams{App: "a/b c", From: &noon, To: new(time.Time), Step: 60, Resource: " GET /订单?x&y "}
	readBack(t, api.GetTraffic, traffic, traffic)
	readBack(t, api.GetTraffic, api.TrafficParams{App: "shop"}, api.TrafficParams{App: "shop", Step: 1})
	readBack(t, api.ListPlans, api.PlansParams{App: " shop "}, api.PlansParams{App: "shop", Closed: new(int64(50))})
	readBack(t, api.ListPlans, api.PlansParams{Closed: new(int64)}, api.PlansParams{Closed: new(int64)})
	readBack(t, api.GetRules, api.RulesParams{App: "shop"}, api.RulesParams{App: "shop"})
	search := api.AuditSearchOf(record.AuditFilter{App: "shop", Rule: "cap", Actor: "lin", From: noon, To: noon.Add(time.Hour)})
	readBack(t, api.GetAudit, api.AuditParams{AuditSearch: search}, api.AuditParams{AuditSearch: search, Paging: api.Paging{Limit: 50}})
}

func TestABadBodyIsNamedInTheWordsOfJSON(t *testing.T) {
	const malformed = "the body is not the JSON object that this call takes: "
	for body, want := range map[string]string{
		`{"dryRun": 1}`:                   "dryRun: this field cannot be a JSON number",
		`{"guard": {"maxErrors": "all"}}`: "guard.maxErrors: this field cannot be a JSON string",
		`{"too": 1}`:                      malformed + `unknown field "too"`,
		`{} {}`:                           malformed + "more follows the object",
		``:                                malformed + "EOF",
	} {
		f, _ := explain(decode(httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body)), new(api.RollbackEdit)))
		if got := f.problems.Error(); got != want {
			t.Errorf("%s: got %q, want %q", body, got, want)
		}
	}
}
