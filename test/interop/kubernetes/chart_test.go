//go:build interop

package kubernetes

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/sluice-gateway/sluice/internal/api"
	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store/pgtest"
	"github.com/sluice-gateway/sluice/test/harness"
)

// guideValues are the two values files of the guide: for the consoles, and then for the pools.
func guideValues() (consoles, pools string) {
	guide := string(must(os.ReadFile("../../../docs/guides/kubernetes.md")))
	blocks := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(guide, 2)
	return blocks[0][1], blocks[1][1]
}

func TestTheGuideInstallsAndItsPodsRun(t *testing.T) {
	t.Parallel()
	harness.Binary(t) // before the API server takes the processor
	n := &node{cluster: startCluster(t)}
	status, refusal := n.try(http.MethodPost, core+"/pods", object{
		"metadata": object{"name": "plain"}, "spec": object{"containers": []object{{"name": "plain", "image": "sluice"}}},
	})
	if status != http.StatusForbidden || !strings.Contains(string(refusal), "PodSecurity") {
		t.Fatalf("the namespace is not restricted: %d %s", status, refusal)
	}
	addSecret := func(name string, data object) {
		n.create(core+"/secrets", object{"metadata": object{"name": name}, "stringData": data})
	}

	consoles, pools := guideValues()
	addSecret("sluice", object{"database": pgtest.URL(t), "bootstrap": harness.Token})
	n.install(consoles, "--set", "console.secrets.bootstrap-token.name=sluice,console.secrets.bootstrap-token.key=bootstrap")
	console := n.run("sluice-console")
	sluice := func(args ...string) string {
		t.Helper()
		result := harness.RunWith(t, []string{"SLUICE_CONSOLE=http://" + console.ports["http"], "SLUICE_TOKEN=" + harness.Token}, "", args...)
		if result.Code != 0 {
			t.Fatalf("%v: %s", args, result.Stderr)
		}
		return result.Stdout
	}
	upstream := harness.StartUpstream(t, nil).URL
	rules := func(threshold int) string {
		return harness.WriteFile(t, "rules.yaml", fmt.Sprintf(`routes: [{name: all, desc: d, match: {paths: [/**]}, upstreams: [%q]}]
limits: [{name: cap, desc: "Costs $(5)", resource: all, threshold: %d, window: 1h}]`, upstream, threshold))
	}
	sluice("apply", "--app", "shop", "--reason", "first", rules(100))
	token := strings.TrimSpace(sluice("tokens", "issue", "pods", "--app", "shop"))
	addSecret("sluice-shop", object{"token": token, "redis": harness.StartRedis(t).URL, "caller": "a-caller"})

	n.install(pools, "--reuse-values", "--set-file", "gateways.canary.fallbackRules="+rules(0))
	gateway, decider := n.run("sluice-gateway-shop"), n.run("sluice-decide-shop")
	if answer := harness.Send(t, http.MethodGet, "http://"+gateway.ports["http"]+"/cart", ""); answer.Body != "GET /cart" {
		t.Errorf("the gateway answers %d %s", answer.Status, answer.Body)
	}
	for caller, allowed := range map[string]bool{"a-caller": true, "another": false} {
		answer := harness.Send(t, http.MethodPost, "http://"+decider.ports["http"]+"/check?token="+caller, `{"resource": "all"}`)
		if strings.Contains(answer.Body, `"allowed":true`) != allowed {
			t.Errorf("the decider answers %s with %d %s", caller, answer.Status, answer.Body)
		}
	}
	instances := func() []record.Instance {
		var list api.InstanceList
		must(0, json.Unmarshal([]byte(sluice("status", "--app", "shop", "--output", "json")), &list))
		return list.Instances
	}
	for _, i := range instances() {
		if !i.Pod || i.Labels["pool"] != "shop" || i.Labels["node"] != nodeName {
			t.Errorf("%s is a pod: %v, with the labels %v", i.Kind, i.Pod, i.Labels)
		}
	}

	for _, p := range []*pod{gateway, decider, console} {
		if p == console {
			console.WaitUntil("it hears that both are stopping", func() bool {
				return len(slices.DeleteFunc(instances(), func(i record.Instance) bool { return !i.Stopping })) == 2
			})
		}
		p.Signal(syscall.SIGTERM)
		p.WaitUntil("it is unready", func() bool { return harness.Answers(p.readiness, http.StatusServiceUnavailable) })
		p.WaitForPort(p.ports["http"])
		if !harness.Answers(p.liveness, http.StatusOK) {
			t.Errorf("%s is not live while it waits", p)
		}
	}
	if code := console.Wait(); code != 0 {
		t.Errorf("the console ended with %d", code)
	}

	canary := n.run("sluice-gateway-canary")
	if !harness.Answers("http://"+canary.ports["http"]+"/cart", http.StatusTooManyRequests) {
		t.Error("with no console, a new pod does not enforce its fallback rules")
	}
}

func TestMistakesInValuesAreNamed(t *testing.T) {
	t.Parallel()
	const (
		image = "image: {repository: sluice, tag: test}\n"
		good  = image + "console: {secrets: {database: {name: s, key: k}}}\n"
		token = "secrets: {token: {name: s, key: k}}"
	)
	for values, want := range map[string]string{
		"{}":                               "image.repository",
		image:                              "console.secrets.database",
		good + "gateways: {shop: {}}":      "secrets.token",
		good + "gatways: {}":               "gatways",
		good + "defaults: {replica: 3}":    "replica",
		good + "deciders: {Shop_1: {}}":    "Shop_1",
		good + "defaults: {replicas: two}": "replicas",
		good + "gateways: {shop: {flags: {token: in-the-clear}, " + token + "}}": "token",
		good + "gateways: {shop: {labels: {zone: 'a,b'}, " + token + "}}":        "zone",
		good + "gateways: {shop: {flags: {redis: ':pw@redis'}, " + token + "}}":  "secrets.redis",
		good + "defaults: {shutdownDelaySeconds: 60}":                            "terminationGracePeriodSeconds",
		image + "console: {enabled: false}\ngateways: {shop: {" + token + "}}":   "consoleURL",
	} {
		if out, err := helm(t, values, "template"); err == nil || !strings.Contains(string(out), want) {
			t.Errorf("%s\ngives %v, and should name %s:\n%s", values, err, want, out)
		}
	}
}

func TestEverySecretFlagIsTakenOnlyFromASecret(t *testing.T) {
	t.Parallel()
	const good = "image: {repository: sluice, tag: test}\nconsole: {secrets: {database: {name: s, key: k}}}\n"
	secretFlag := regexp.MustCompile(`(?m)^\s+--([a-z-]*(?:secret|token|password))=`)
	for _, command := range []string{"console", "gateway", "decide"} {
		flags := secretFlag.FindAllStringSubmatch(harness.RunWith(t, nil, "", command, "--help").Stdout, -1)
		if len(flags) == 0 {
			t.Errorf("the help of %s shows no secret", command)
		}
		for _, flag := range flags {
			if _, err := helm(t, good+"defaults: {flags: {"+flag[1]+": plain}}", "template"); err == nil {
				t.Errorf("%s is taken in the clear", flag[1])
			}
			if out, err := helm(t, good+"defaults: {secrets: {"+flag[1]+": {name: s, key: k}}}", "template"); err != nil {
				t.Errorf("%s is not taken from a Secret: %s", flag[1], out)
			}
		}
	}
}

// rendered returns the chart's Deployments and Services, as "Deployment sluice-console".
func rendered(t *testing.T, values string) map[string]workloadSpec {
	t.Helper()
	const base = "image: {repository: sluice, tag: test}\nconsole: {secrets: {database: {name: s, key: k}}}\n"
	out, err := helm(t, base+values, "template")
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	specs := map[string]workloadSpec{}
	for document := range strings.SplitSeq(string(out), "\n---\n") {
		var one struct {
			Kind     string
			Metadata struct{ Name string }
			Spec     workloadSpec
		}
		must(0, yaml.Unmarshal([]byte(document), &one))
		specs[one.Kind+" "+one.Metadata.Name] = one.Spec
	}
	return specs
}

// workloadSpec has no replicas if those are left to an autoscaler.
type workloadSpec struct {
	Replicas        int
	SessionAffinity string `yaml:"sessionAffinity"`
}

func TestScalingThePoolsLeavesTheConsolesAlone(t *testing.T) {
	t.Parallel()
	for scaling, gateways := range map[string]int{"autoscaled: true": 0, "replicas: 30": 30} {
		specs := rendered(t, "defaults: {"+scaling+", secrets: {token: {name: s, key: k}}}\ngateways: {shop: {}}")
		if got := specs["Deployment sluice-gateway-shop"].Replicas; got != gateways {
			t.Errorf("%s gives %d gateways", scaling, got)
		}
		if got := specs["Deployment sluice-console"].Replicas; got != 2 {
			t.Errorf("%s gives %d consoles", scaling, got)
		}
	}
}

func TestACallerStaysWithTheDeciderThatHasItsTickets(t *testing.T) {
	t.Parallel()
	specs := rendered(t, `defaults: {secrets: {token: {name: s, key: k}}}
gateways: {shop: {}}
deciders: {code: {}, proxies: {service: {sessionAffinity: None}}}`)
	for service, want := range map[string]string{"decide-code": "ClientIP", "decide-proxies": "None", "gateway-shop": "None"} {
		if got := specs["Service sluice-"+service].SessionAffinity; got != want {
			t.Errorf("%s has the affinity %q, want %s", service, got, want)
		}
	}
}
