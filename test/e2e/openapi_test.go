package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/sluice-gateway/sluice/internal/api"
	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/nacos/nacostest"
	"github.com/sluice-gateway/sluice/test/harness"
)

// A tour makes calls, and holds their requests and answers to the document that the console serves.
type tour struct {
	javaShop
	token    string // an admin's
	document *jsonschema.Compiler
	served   map[string]bool // by ID, the calls that have succeeded
}

func startTour(t *testing.T) tour {
	shop := startJavaShop(t, nacostest.NewFake(t).Config())
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(shop.Call(http.MethodGet, "/openapi.json", nil).Body))
	if err != nil {
		t.Fatal(err)
	}
	// An answer may gain fields, so its schema is open. Here, one that is not documented is a mistake.
	for name, schema := range document.(map[string]any)["components"].(map[string]any)["schemas"].(map[string]any) {
		if schema := schema.(map[string]any); schema["type"] == "object" && name != "Document" {
			schema["additionalProperties"] = false
		}
	}
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	if err := compiler.AddResource("openapi.json", document); err != nil {
		t.Fatal(err)
	}
	token := strings.TrimPrefix(personalToken(t, shop.Console, "wei"), "--token=")
	shop.API(http.MethodPut, "/users/wei", map[string]string{"role": "admin"}, nil)
	return tour{javaShop: shop, token: token, document: compiler, served: map[string]bool{}}
}

// fits holds text to the schema at a path of keys in the document.
func (r tour) fits(text string, keys ...string) {
	r.t.Helper()
	location := "openapi.json#"
	for _, key := range keys {
		location += "/" + url.PathEscape(strings.ReplaceAll(key, "/", "~1"))
	}
	schema, err := r.document.Compile(location + "/schema")
	if err != nil {
		r.t.Fatalf("%v is not documented: %v", keys, err)
	}
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	if err == nil {
		err = schema.Validate(value)
	}
	if err != nil {
		r.t.Errorf("%v: %v", keys, err)
	}
}

// call makes a call at a path below the API's prefix, and returns its answer.
func (r tour) call(op api.Operation, path, body string, status int) string {
	r.t.Helper()
	answer := harness.Send(r.t, op.Method, r.URL+api.Prefix+path, body, "Authorization: Bearer "+r.token)
	if answer.Status != status {
		r.t.Fatalf("%s: got %d %s, want %d", op.ID, answer.Status, answer.Body, status)
	}
	method, mediaType := strings.ToLower(op.Method), answer.Header.Get("Content-Type")
	if status >= http.StatusBadRequest {
		r.fits(answer.Body, "components", "responses", "Error", "content", mediaType)
		return answer.Body
	}
	if op.TakesBody() {
		r.fits(body, "paths", op.Path, method, "requestBody", "content", "application/json")
	}
	r.fits(answer.Body, "paths", op.Path, method, "responses", strconv.Itoa(status), "content", mediaType)
	r.served[op.ID] = true
	return answer.Body
}

// must is a call that succeeds. about is what its path names.
func (r tour) must(op api.Operation, body string, about ...any) string {
	r.t.Helper()
	path, rest := op.Path, ""
	for _, value := range about {
		before, after, isParam := strings.Cut(path, "{")
		if !isParam {
			rest = fmt.Sprint("?", value)
			break
		}
		_, after, _ = strings.Cut(after, "}")
		path = before + fmt.Sprint(value) + after
	}
	return r.call(op, path+rest, body, http.StatusOK)
}

func (r tour) id(answer string) int64 {
	var made struct{ ID int64 }
	if err := json.Unmarshal([]byte(answer), &made); err != nil {
		r.t.Fatal(err)
	}
	return made.ID
}

const why = `{"reason": "a tour"}`

// readAll makes each call that only reads an app, or the console as a whole.
func (r tour) readAll(app string) {
	r.t.Helper()
	for _, op := range api.Operations() {
		switch {
		case op.Method != http.MethodGet || strings.Contains(op.Path, "{id}"):
		case op.ID == api.OpenTierFeed.ID || op.ID == api.ExportTiers.ID || op.ID == api.ExportUsage.ID:
		case op.ID == api.OpenUplink.ID || op.ID == api.GetSentinel.ID || op.ID == api.GetTopKeys.ID:
		case op.ID == api.ExportAudit.ID:
			r.must(op, "", "format=json")
		case strings.Contains(op.Path, "{app}"):
			r.must(op, "", app)
		default:
			r.must(op, "")
		}
	}
}

func TestRealAnswersFitOpenAPI(t *testing.T) {
	t.Parallel()
	r := startTour(t)
	r.must(api.CreateApp.Operation, `{"name": "web"}`)
	r.readAll("web") // while every list is empty
	r.tourRules()
	r.tourUsage()
	r.tourPlans()
	r.tourAlerts()
	r.tourTeam()
	r.tourTiers()
	r.tourSentinel()
	r.readAll("web")
	r.readAll("shop")
	r.must(api.ArchiveApp.Operation, why, "shop")
	r.must(api.RestoreApp.Operation, why, "shop")
	for _, op := range api.Operations() {
		if !r.served[op.ID] && op.Answer != api.OpenUplink.Answer {
			t.Errorf("add %s to the tour", op.ID)
		}
	}
}

func (r tour) tourRules() {
	upstream := harness.StartUpstream(r.t, func(http.ResponseWriter, *http.Request) {})
	rules := func(threshold int) string {
		return fmt.Sprintf(`"rules": {
			"routes": [{"name": "all", "desc": "d", "match": {"paths": ["/**"]}, "upstreams": [%q]}],
			"limits": [{"name": "cap", "desc": "d", "resource": "all", "key": ["ip"], "threshold": %d, "window": "1h"}]}`, upstream.URL, threshold)
	}
	r.must(api.PutRules.Operation, `{"baseVersion": 0, "reason": "x", `+rules(2)+`}`, "web")
	r.must(api.GetTopKeys.Operation, "", "web", "rule=cap")
	r.StartGateway("web").Statuses(5, "/")
	r.WaitUntil("the refusals are counted", func() bool {
		return strings.Contains(r.must(api.GetTopKeys.Operation, "", "web", "rule=cap"), "127.0.0.1") &&
			strings.Contains(r.must(api.ListRefusals.Operation, "", "web"), "127.0.0.1") &&
			strings.Contains(r.must(api.GetTraffic.Operation, "", "web"), "blockedBy")
	})
	r.must(api.PutRules.Operation, `{"baseVersion": 1, "dryRun": true, `+rules(2)+`}`, "web")
	r.must(api.PutRules.Operation, `{"baseVersion": 1, "reason": "x", `+rules(3)+`}`, "web")
	r.call(api.PutRules.Operation, "/apps/web/rules", `{"baseVersion": 1, "reason": "x", `+rules(4)+`}`, http.StatusConflict)
	r.call(api.PutRules.Operation, "/apps/web/rules", `{"baseVersion": 2, "reason": "x", `+rules(-1)+`}`, http.StatusUnprocessableEntity)
	r.must(api.RollBack.Operation, `{"to": 1, "reason": "x"}`, "web")
	r.must(api.PutRules.Operation, `{"baseVersion": 0, "reason": "x", `+rules(5)+`}`, "web-staging")
	r.must(api.PromoteRules.Operation, `{"from": "web-staging", "dryRun": true, "canary": {"instances": 1}}`, "web")
	r.must(api.TreatKey.Operation, `{"rule": "cap", "key": "192.0.2.1", "block": true, "reason": "x", "expiresIn": "1h"}`, "web")
	r.must(api.GetTopKeys.Operation, "", "web", "rule=cap")
	const flow = `"type": "flow", "content": "[{\"resource\": \"all\", \"count\": 9, \"interval\": 2}]"`
	r.must(api.ImportRules.Operation, `{`+flow+`, "desc": "d", "dryRun": true}`, "web")
	r.must(api.ShadowLimits.Operation, `{"dryRun": true}`, "web")
	for _, draft := range []string{`{` + rules(1) + `}`, `{"rules": "limits: []"}`} {
		r.must(api.PreviewRules.Operation, draft, "web")
		r.must(api.LintRules.Operation, draft, "web")
	}
	r.must(api.ExplainRequest.Operation, `{"url": "/", "client": "192.0.2.1"}`, "web")
	r.must(api.ExplainRequest.Operation, `{"url": "/", "rules": {}}`, "web")
}

func (r tour) tourPlans() {
	save := func(name string) int64 {
		return r.id(r.must(api.SavePlan.Operation, `{"name": "`+name+`", "reason": "x", "expiresIn": "1h",
			"guard": {"within": "1h", "maxErrors": 0.5}, "apps": [{"app": "web", "changes": [{"rule": "cap", "set": {"threshold": 70}}]}]}`))
	}
	decide := func(verb string, plan int64, body string) string {
		return r.must(api.DecidePlan[verb].Operation, body, plan)
	}
	plan := save("sale")
	r.must(api.GetPlan.Operation, "", plan)
	r.must(api.PreviewPlan.Operation, "", plan, "app=web")
	decide("submit", plan, `{}`)
	decide("extend", plan, `{"by": "1h", "reason": "x"}`)
	decide("end", plan, why)
	decide("cancel", r.id(decide("copy", plan, `{}`)), why)

	r.must(api.SetApproval.Operation, why, "web")
	submit := func(name string) record.Plan {
		path := fmt.Sprint("/plans/", save(name))
		r.call(api.DecidePlan["submit"].Operation, path+"/submit", `{}`, http.StatusAccepted)
		var waiting record.Plan
		_ = json.Unmarshal([]byte(r.call(api.GetPlan.Operation, path, "", http.StatusAccepted)), &waiting)
		return waiting
	}
	decide("reject", submit("refused").ID, why)
	waiting := submit("approved")
	decide("approve", waiting.ID, fmt.Sprintf(`{"revision": %d, "override": true, "reason": "x"}`, waiting.Revision))
	decide("keep", waiting.ID, `{"override": true, "reason": "x"}`)
	r.call(api.ShadowLimits.Operation, "/apps/web/shadow", why, http.StatusAccepted)
	r.call(api.SetApproval.Operation, "/apps/web/approval", `{"needsApproval": false, "reason": "x"}`, http.StatusAccepted)
	r.must(api.SetApproval.Operation, `{"needsApproval": false, "reason": "x", "override": true}`, "web")
}

func (r tour) tourAlerts() {
	hook := harness.StartUpstream(r.t, func(http.ResponseWriter, *http.Request) {})
	for _, name := range []string{"ops", "spare"} {
		r.must(api.AddChannel.Operation, fmt.Sprintf(`{"name": %q, "kind": "webhook", "url": %q}`, name, hook.URL))
	}
	r.must(api.ChangeChannel.Operation, `{"language": "zh"}`, "ops")
	r.must(api.TestChannel.Operation, "", "ops")
	r.must(api.DeleteChannel.Operation, "", "spare")
	r.must(api.DeleteAlert.Operation, "", r.id(r.must(api.AddAlert.Operation, `{"name": "spare", "condition": "drift"}`)))
	alert := r.id(r.must(api.AddAlert.Operation, `{"name": "drift", "condition": "drift"}`))
	r.must(api.ChangeAlert.Operation, `{"name": "drift", "condition": "drift", "channels": ["ops"]}`, alert)
	r.must(api.SilenceAlert.Operation, `{"for": "1h"}`, alert)
	r.must(api.ListAlerts.Operation, "")
	r.must(api.UnsilenceAlert.Operation, "", alert)
}

func (r tour) tourTeam() {
	r.must(api.AddUser.Operation, `{"name": "lin", "role": "viewer"}`)
	r.must(api.UpdateUser.Operation, `{"role": "none", "apps": {"web": "editor"}, "base": {"role": "viewer"}}`, "lin")
	r.must(api.IssuePasswordLink.Operation, "", "lin")
	r.must(api.AddUser.Operation, `{"name": "ci", "role": "viewer", "service": true}`)
	r.must(api.IssueToken.Operation, `{"user": "ci", "name": "builds", "expiresIn": "90d"}`)
	r.must(api.ReplaceSigningKey.Operation, why)
	r.must(api.GetKeyStatus.Operation, "")
	r.must(api.IssueToken.Operation, `{"app": "web", "name": "gateways"}`)
	r.must(api.RevokeToken.Operation, "", r.id(r.must(api.IssueToken.Operation, `{"app": "web", "name": "spare"}`)))
}

func (r tour) tourSentinel() {
	r.must(api.BindSentinel.Operation, `{"baseVersion": 0, "reason": "x"}`, "shop")
	r.must(api.GetSentinel.Operation, "", "shop")
	drift := func(content string) string {
		r.awaitNacos(record.NacosPublished)
		r.edit("shop-flow-rules", content)
		id := r.awaitDrift(content).ID
		r.must(api.GetSentinel.Operation, "", "shop")
		r.must(api.GetOverview.Operation, "")
		return id
	}
	r.must(api.AdoptDrift.Operation, `{"reason": "x", "desc": "d"}`, "shop", drift(`[{"resource": "/pay", "count": 5, "interval": 2}]`))
	r.must(api.OverwriteDrift.Operation, why, "shop", drift(`oops`))
	r.must(api.UnbindSentinel.Operation, why, "shop")
}
