package decide

import (
	"testing"

	common "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	envoytype "github.com/envoyproxy/go-control-plane/envoy/type/v3"

	"github.com/sluice-gateway/sluice/internal/rules"
)

func TestAllLimitsInShadowTakeOverridesAlong(t *testing.T) {
	r := startImported(t, Options{})
	c, req := r.envoy(), call("edge", "any=thing")
	req.Descriptors[0].Limit = &common.RateLimitDescriptor_RateLimitOverride{RequestsPerUnit: 1, Unit: envoytype.RateLimitUnit_MONTH}
	c.expect(req, "OK, OK 0/1", "OVER, OVER 0/1")

	before := r.live.Load().set
	inShadow, _, err := before.Amend(rules.ShadowLimits(before))
	must(t, err)
	must(t, r.Apply(inShadow))
	c.expect(req, "OK, OK 0/1", "OK, OK 0/1")
	must(t, r.Apply(before))
	c.expect(req, "OVER, OVER 0/1")
}

func TestALimitInShadowReplacesNoneThatIsEnforced(t *testing.T) {
	const trial = `
limits:
  - {name: vip, desc: d, resource: edge, descriptor: [vip], threshold: 9, window: 1h, replaces: [users], mode: shadow}
  - {name: users, desc: d, resource: edge, descriptor: [user], threshold: 1, window: 1h, mode: `
	req := call("edge", "user=ann", "vip=yes")
	start(t, trial+"enforce}", Options{}).envoy().expect(req, "OK, OK 0/1, OK 8/9", "OVER, OVER 0/1, OK 8/9")
	start(t, trial+"shadow}", Options{}).envoy().expect(req, "OK, OK 0, OK 8/9")
}
