package rules

import (
	"fmt"
	"strings"
	"testing"
)

func setOf(t *testing.T, text string) *Set {
	t.Helper()
	set, err := Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func TestWhatACanaryTriesOfAClusterLimit(t *testing.T) {
	const total = "scope: cluster, threshold: 100"
	withLimit := func(fields string) *Set {
		if fields == "" {
			return new(Set)
		}
		return setOf(t, "limits: [{name: l, desc: d, resource: r, key: [ip], "+fields+"}]")
	}
	for _, test := range []struct{ before, after, want string }{
		{total, "scope: cluster, threshold: 50", "shared"},
		{total, total + ", exceptions: {10.0.0.1: 5}", "shared"},
		{total + ", mode: shadow", total, "shared"},
		{total + ", window: 24h", "scope: cluster, threshold: 50, window: 24h", "shared"},
		{total, "scope: cluster, threshold: 101", "held"},
		{total, total + ", exceptions: {10.0.0.1: 500}", "held"},
		{total + ", exceptions: {10.0.0.1: 5}", total, "held"},
		{total + ", tiers: {suspended: 0}", total + ", tiers: {suspended: 0}, exceptions: {10.0.0.1: 5}", "held"},
		{total, total + ", window: 1m", "held"},
		{total, total + ", cost: 2", "held"},
		{total, total + ", mode: off", "held"},
		{total, "threshold: 100", "held"},
		{total, "", "held"},
		{total + ", algorithm: token-bucket", "scope: cluster, threshold: 50, algorithm: token-bucket", "held"},
		{total + ", banFor: 1m", "scope: cluster, threshold: 50, banFor: 1m", "held"},
		{"threshold: 100, banFor: 1m", "threshold: 1, banFor: 1m", "held"},
		{"threshold: 100, banFor: 1m", "scope: cluster, threshold: 1, banFor: 1m", "held"},
		{"threshold: 100, banFor: 1m", "threshold: 1, banFor: 1m, mode: shadow", ""},
		{"threshold: 100, banFor: 1m, mode: shadow", "threshold: 1, banFor: 1m", ""},
		{"threshold: 100", "threshold: 1, banFor: 1m", ""},
		{"", total + ", window: 24h", "held"},
		{"", total, "alone"},
		{"threshold: 100", total, "alone"},
		{"threshold: 100", "threshold: 900, window: 1m", ""},
	} {
		stable, wanted := withLimit(test.before), withLimit(test.after)
		trial := Try(stable, Edited{Set: wanted})
		got := strings.Repeat("held", len(trial.Held)) + strings.Repeat("shared", len(trial.Shared)) + strings.Repeat("alone", len(trial.Alone))
		enforced := wanted
		if test.want == "held" {
			enforced = stable
		}
		if off := Diff(enforced, trial.Tried.Set, nil); got != test.want || len(off) > 0 {
			t.Errorf("{%s} to {%s} is %q, want %q; the canary is off by %v", test.before, test.after, got, test.want, off)
		}
	}
}

const (
	staging = `
settings: {jwt: {jwks: "https://id.staging/keys", issuer: staging, audience: shop}}
routes:
  - {name: coupons, desc: d, match: {paths: [/order/coupon]}, upstreams: ["http://staging:1"]}
  - {name: orders, desc: d, match: {paths: [/order/**]}, upstreams: ["http://staging:2"], timeout: 2s, requestHeaders: {set: {Token: staging}}}
limits:
  - {name: per-ip, desc: d, resource: orders, key: [ip], threshold: 50, exceptions: {10.0.0.1: 9, 10.0.0.3: 9}}
  - {name: per-coupon, desc: d, resource: coupons, threshold: 5}
access:
  - {name: bots, desc: d, resource: orders, key: [ip], deny: [192.0.2.1]}
  - {name: thieves, desc: d, resource: orders, key: [ip], deny: [192.0.2.9], mode: off}
  - {name: per-ip-blocked, desc: Keys blocked from the hot keys of per-ip, resource: orders, key: [ip], deny: [192.0.2.2]}`
	production = `
settings: {jwt: {jwks: "https://id.example/keys", issuer: production, audience: shop}}
routes:
  - {name: order, desc: d, match: {paths: [/order]}, upstreams: ["http://a", "http://b"], weights: {"http://a": 3}}
limits:
  - {name: per-ip, desc: d, resource: order, key: [ip], threshold: 10, exceptions: {10.0.0.1: 0, 10.0.0.2: 99}}
  - {name: dropped, desc: d, resource: order, threshold: 1}
  - {name: incident, desc: d, resource: order, threshold: 7}
access:
  - {name: bots, desc: d, resource: order, key: [ip], deny: [192.0.2.3]}
  - {name: thieves, desc: d, resource: order, key: [ip], deny: [192.0.2.4]}
  - {name: gone-there, desc: d, resource: order, key: [ip], deny: [192.0.2.5]}`
	promoted = `
settings: {jwt: {jwks: "https://id.example/keys", issuer: production, audience: shop}}
routes:
  - {name: coupons, desc: d, match: {paths: [/order/coupon]}, upstreams: ["http://c"]}
  - {name: orders, desc: d, match: {paths: [/order/**]}, upstreams: ["http://a", "http://b"], weights: {"http://a": 3}, timeout: 2s}
limits:
  - {name: per-ip, desc: d, resource: orders, key: [ip], threshold: 50, exceptions: {10.0.0.1: 0, 10.0.0.2: 99, 10.0.0.3: 9}}
  - {name: incident, desc: d, resource: orders, threshold: 7}
  - {name: per-coupon, desc: d, resource: coupons, threshold: 5}
access:
  - {name: bots, desc: d, resource: orders, key: [ip], deny: [192.0.2.3, 192.0.2.1]}
  - {name: thieves, desc: d, resource: orders, key: [ip], deny: [192.0.2.4]}
  - {name: gone-there, desc: d, resource: orders, key: [ip], deny: [192.0.2.5]}`
)

func TestAPromotionKeepsWhatBelongsToTheEnvironment(t *testing.T) {
	target, forCoupons := setOf(t, production), map[string][]string{"coupons": {"http://c"}}
	source := Environment{Set: setOf(t, staging), Became: map[string]string{"order": "orders", "dropped": "", "gone-there": ""}}
	source.Upstreams = forCoupons
	got, err := source.Into(target)
	if off := Diff(setOf(t, promoted), got.Set, nil); err != nil || len(off) > 0 || got.Renames["order"] != "orders" {
		t.Errorf("the promotion is off by %v, and renames %v: %v", off, got.Renames, err)
	}

	for _, test := range []struct {
		only      string
		upstreams map[string][]string
		want      string
	}{
		{"", nil, `rule "coupons": upstreams: this route is new here`},
		{"per-ip", forCoupons, "takes no upstream"},
		{"per-coupon", nil, `this app has no "coupons" yet`},
		{"nothing", nil, "the source has no rule"},
		{"per-ip", nil, "[order] [per-ip=50 on order dropped=1 on order incident=7 on order]"},
		{"dropped", nil, "[order] [per-ip=10 on order incident=7 on order]"},
		{"order", nil, "[orders] [per-ip=10 on orders dropped=1 on orders incident=7 on orders]"},
		{"coupons", forCoupons, "[coupons order] [per-ip=10"},
	} {
		source.Only, source.Upstreams = test.only, test.upstreams
		got, err := source.Into(target)
		said := fmt.Sprint(err)
		if err == nil {
			said = outline(got.Set)
		}
		if !strings.Contains(said, test.want) {
			t.Errorf("only %q: got %s, want %s", test.only, said, test.want)
		}
	}
}

func outline(set *Set) string {
	var routes, limits []string
	for _, r := range set.Routes {
		routes = append(routes, r.Name)
	}
	for _, l := range set.Limits {
		limits = append(limits, fmt.Sprintf("%s=%v on %s", l.Name, l.Threshold, l.Resource))
	}
	return fmt.Sprint(routes, limits)
}
