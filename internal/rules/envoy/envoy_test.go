package envoy

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/convert"
)

const config = `domain: shop
descriptors:
  - key: tenant
    rate_limit: {unit: Minute, requests_per_unit: "60", name: base}
    descriptors:
      - {key: tenant, value: "a*", shadow_mode: true, rate_limit: {unit: year, requests_per_unit: 100}}
  - {key: region, rate_limit: {unit: hour, requests_per_unit: 9, name: base}, quota_mode: true, metadata: {a: b}}
  - {key: tenant, value: 007, rate_limit: {unlimited: true, replaces: [{name: base}]}}
  - {key: tenant, value: probe}
  - {key: unused}
`

func imported(t *testing.T, file string) (limits, findings string) {
	t.Helper()
	result, err := Import([]byte(file), convert.Options{Desc: "d"})
	if err != nil {
		t.Fatal(err)
	}
	for _, l := range result.Set.Limits {
		line := fmt.Sprintln(l.Name, l.Descriptor, l.Key, l.Replaces, l.Threshold, l.WithDefaults().Window, l.Scope, l.Mode)
		limits += strings.TrimSpace(line) + "\n"
	}
	if warnings := rules.Lint(result.Set); len(warnings) > 0 {
		t.Errorf("lint says: %v", warnings)
	}
	return limits, fmt.Sprint(result.Findings)
}

func TestImportKeepsTheTreeAndNamesWhatItCannot(t *testing.T) {
	const want = `base [tenant] [descriptor:tenant] [] 60 1m cluster
shop.tenant.tenant_a* [tenant tenant=a*] [descriptor:tenant descriptor:tenant#2] [] 9 month cluster shadow
base-2 [region] [descriptor:region] [] 9 1h cluster
shop.tenant_007 [tenant=007] [] [base base-2] 1e+12 1s
shop.tenant_probe [tenant=probe] [] [] 1e+12 1s  off
`
	configMap := "kind: Service\n---\nkind: ConfigMap\ndata:\n  config.yaml: |\n    " + strings.ReplaceAll(config, "\n", "\n    ")
	for name, file := range map[string]string{
		"plain": config, "from Windows": "\uFEFF" + strings.ReplaceAll(config, "\n", "\r\n"), "a ConfigMap": configMap,
	} {
		limits, findings := imported(t, file)
		if limits != want {
			t.Errorf("%s gave:\n%s", name, limits)
		}
		for _, lost := range []string{"a twelfth", "quota_mode: is not kept", "metadata: is not kept", "has no rate_limit"} {
			if !strings.Contains(findings, lost) {
				t.Errorf("%s: no finding says %q: %s", name, lost, findings)
			}
		}
	}
}

func TestImportRefusesWhatTheServiceWould(t *testing.T) {
	for descriptors, cause := range map[string]string{
		`[]`:                       "no descriptors",
		`[a]`:                      "must have fields",
		`[{value: a}]`:             "key: is required",
		`[{key: a}, {key: a}]`:     "given twice",
		`[{key: a, rate_limt: 1}]`: "rate_limt",
		`[{key: "a*"}]`:            "cannot be kept",
		`[{key: a, value: b, share_threshold: true}]`:                               "share_threshold",
		`[{key: a, rate_limit: {unit: fortnight}}]`:                                 "fortnight",
		`[{key: a, rate_limit: {unit: day, unlimited: true}}]`:                      "unlimited",
		`[{key: a, rate_limit: {unit: day, requests_per_unit: -1}}]`:                "from 0",
		`[{key: a, rate_limit: {unlimited: true, name: n, replaces: [{name: n}]}}]`: "other limits",
	} {
		_, err := Import([]byte("domain: d\ndescriptors: "+descriptors), convert.Options{Desc: "d"})
		if err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want %q", descriptors, err, cause)
		}
	}
}

func FuzzImport(f *testing.F) {
	f.Add([]byte(config))
	f.Fuzz(func(t *testing.T, file []byte) {
		result, err := Import(file, convert.Options{Desc: "d"})
		if err == nil && result.Set.Validate() != nil {
			t.Fatalf("the import is not valid: %v", result.Set.Validate())
		}
	})
}
