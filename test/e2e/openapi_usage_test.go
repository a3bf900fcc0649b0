package e2e

import (
	"net/http"
	"strings"

	"github.com/sluice-gateway/sluice/internal/api"
	"github.com/sluice-gateway/sluice/test/harness"
)

func (r tour) tourUsage() {
	r.token = harness.Token // which an instance on this host may use too
	r.Publish("paid", `limits: [{name: plan, desc: d, resource: api, key: ["header:X-User"], threshold: 5, window: 24h, scope: cluster}]`)
	r.must(api.ExchangeUsage.Operation, `{"load": {}}`, "paid")
	r.must(api.ResetUsage.Operation, `{"rule": "plan", "key": "alice", "reason": "a tour"}`, "paid")
	r.must(api.ExchangeUsage.Operation, `{"after": 0}`, "paid")
	r.must(api.GetUsage.Operation, "", "paid", "key=alice")
	r.must(api.LookUpKey.Operation, `{"key": "alice"}`, "paid")
	r.served[api.ExportUsage.ID] = strings.Contains(r.Call(http.MethodGet, "/apps/paid/usage.csv", nil).Body, "rule,key,")
}
