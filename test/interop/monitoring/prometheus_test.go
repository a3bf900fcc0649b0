//go:build interop

package monitoring

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/sluice-gateway/sluice/test/harness"
)

const (
	dashboardFile = "../../../deploy/grafana/sluice.json"
	rulesFile     = "../../../deploy/prometheus/alerts.yaml"
	ruleTestsFile = "../../../deploy/prometheus/alerts_test.yaml"
)

var (
	// What Grafana puts in place of the dashboard's variables.
	variables = strings.NewReplacer("$job", ".+", "$instance", ".+", "$__rate_interval", "10s")
	selector  = regexp.MustCompile(`\bsluice_\w+(\{[^}]*\})?`)
	// labelValues is the query of a variable.
	labelValues = regexp.MustCompile(`^label_values\((.+), (\w+)\)$`)
	legendLabel = regexp.MustCompile(`\{\{(\w+)\}\}`)
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type alertRule struct{ Alert, Expr string }

func alertRules() (all []alertRule) {
	var file struct{ Groups []struct{ Rules []alertRule } }
	must(0, yaml.Unmarshal(must(os.ReadFile(rulesFile)), &file))
	for _, group := range file.Groups {
		all = append(all, group.Rules...)
	}
	return all
}

type prometheus struct {
	*harness.Process
	t   *testing.T
	url string
}

// scrapeDemo runs the demo and a Prometheus that scrapes it. One limit becomes a cluster
// limit on a Redis that is away, as a rule in its ordinary state has no series of its state.
func scrapeDemo(t *testing.T) prometheus {
	admin, addr := harness.FreeAddr(t), harness.FreeAddr(t)
	demo := harness.StartUp(t, "--demo", "--admin-listen", admin, "--redis", harness.FreeAddr(t))
	demo.WaitForLog("Gateway: ")
	const limit = "name: checkout-total\n"
	demo.Publish("default", strings.Replace(demo.Run("get", "--app", "default").Stdout, limit, limit+"    scope: cluster\n", 1))
	config := fmt.Sprintf(`
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [%q]
scrape_configs:
  - {job_name: shop, static_configs: [{targets: [%q]}]}
  - {job_name: sluice-console, authorization: {credentials: %q}, static_configs: [{targets: [%q]}]}
`, must(filepath.Abs(rulesFile)), admin, harness.Token, strings.TrimPrefix(demo.URL, "http://"))
	p := prometheus{t: t, url: "http://" + addr}
	p.Process = harness.Start(t, nil, "prometheus", "--web.listen-address", addr,
		"--config.file", harness.WriteFile(t, "prometheus.yaml", config), "--storage.tsdb.path", t.TempDir())
	p.WaitUntil("it is ready", func() bool { return harness.Answers(p.url+"/-/ready", http.StatusOK) })
	return p
}

type sample struct {
	Metric map[string]string
	Value  [2]any
}

func (p prometheus) query(expr string) []sample {
	p.t.Helper()
	answer := harness.Send(p.t, http.MethodGet, p.url+"/api/v1/query?query="+url.QueryEscape(variables.Replace(expr)), "")
	if answer.Status != http.StatusOK {
		p.t.Fatalf("%s: %s", expr, answer.Body)
	}
	var body struct{ Data struct{ Result []sample } }
	must(0, json.Unmarshal([]byte(answer.Body), &body))
	return body.Data.Result
}

// wantData waits until expr gives a number that has the labels.
func (p prometheus) wantData(expr string, labels ...string) {
	p.t.Helper()
	p.WaitUntil(fmt.Sprintf("%s has data with the labels %v", expr, labels), func() bool {
		return slices.ContainsFunc(p.query(expr), func(s sample) bool {
			return s.Value[1] != "NaN" && !slices.ContainsFunc(labels, func(label string) bool { return s.Metric[label] == "" })
		})
	})
}

func TestEveryQueryFindsDataInTheDemo(t *testing.T) {
	t.Parallel()
	p := scrapeDemo(t)
	var dashboard struct {
		Templating struct {
			List []struct{ Type, Query string }
		}
		Panels []struct {
			Type, Title string
			Targets     []struct{ Expr, LegendFormat string }
		}
	}
	must(0, json.Unmarshal(must(os.ReadFile(dashboardFile)), &dashboard))
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			parts := labelValues.FindStringSubmatch(variable.Query)
			p.wantData(parts[1], parts[2])
		}
	}
	for _, panel := range dashboard.Panels {
		if panel.Type != "row" && len(panel.Targets) == 0 {
			t.Errorf("the panel %q has no query", panel.Title)
		}
		for _, target := range panel.Targets {
			var labels []string
			for _, match := range legendLabel.FindAllStringSubmatch(target.LegendFormat, -1) {
				labels = append(labels, match[1])
			}
			p.wantData(target.Expr, labels...)
		}
	}

	// An alert's query is empty while all is well, so each series that it reads is looked for by itself.
	for _, rule := range alertRules() {
		p.query(rule.Expr)
		for _, series := range selector.FindAllString(rule.Expr, -1) {
			p.wantData(series)
		}
	}
	p.wantData(`ALERTS{alertname="SluiceLimitDegraded", job="shop", rule="checkout-total"}`)
	if failed := p.query(`ALERTS{alertname=~".*Down|.*NotReady|.*Fallback.*"}`); len(failed) > 0 {
		t.Errorf("false alarms: %v", failed)
	}
}

func TestEveryAlertFiresWhenItShould(t *testing.T) {
	t.Parallel()
	if out, err := exec.Command("promtool", "test", "rules", ruleTestsFile).CombinedOutput(); err != nil {
		t.Errorf("promtool: %v\n%s", err, out)
	}
	tests := string(must(os.ReadFile(ruleTestsFile)))
	for _, rule := range alertRules() {
		if !strings.Contains(tests, fmt.Sprintf("{alertname=%q}", rule.Alert)) {
			t.Errorf("no test makes %s fire", rule.Alert)
		}
	}
}
