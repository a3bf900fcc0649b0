package tuning

import (
	"cmp"
	"maps"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/request"
	"github.com/sluice-gateway/sluice/internal/rules"
)

const (
	maxFunnels = 200
	// maxProbes bounds the pairs of a route and a limit behind it that are tried.
	maxProbes = 20_000
)

// Fleet is an app's rules and how many live instances enforce them.
type Fleet struct {
	App       string
	Set       *rules.Set
	Instances int
}

// ServicesBehind gives, by route, the other apps that its upstreams lead to: the one
// that lb://name or a host name spells, or whose instance serves at that address.
func ServicesBehind(own Fleet, apps []string, instances []record.Instance) map[string][]string {
	appAt := map[string]string{}
	for _, app := range apps {
		appAt[app] = app
	}
	for _, i := range instances {
		if _, port, err := net.SplitHostPort(i.Address); err == nil && i.Presence == record.Live && appAt[i.App] != "" {
			appAt[i.Address], appAt[net.JoinHostPort(i.Host, port)] = i.App, i.App
		}
	}
	behind := map[string][]string{}
	for _, route := range own.Set.Routes {
		for _, upstream := range route.Upstreams {
			u, err := url.Parse(upstream)
			if err != nil {
				continue
			}
			label, _, _ := strings.Cut(u.Hostname(), ".") // as in order.shop.svc
			if app := cmp.Or(appAt[u.Host], appAt[u.Hostname()], appAt[label]); app != "" && app != own.App && !slices.Contains(behind[route.Name], app) {
				behind[route.Name] = append(behind[route.Name], app)
			}
		}
	}
	return behind
}

// stages gives the tightest enforced cap on all the traffic of each resource.
func (f Fleet) stages() map[string]record.Stage {
	tightest := map[string]record.Stage{}
	offer := func(s record.Stage) {
		s.App, s.Instances = f.App, f.Instances
		if other, taken := tightest[s.Resource]; !taken || s.PerSecond < other.PerSecond {
			tightest[s.Resource] = s
		}
	}
	for _, l := range f.Set.Limits {
		if rate, ok := l.FleetRate(f.Instances); ok && !l.Selective() && rules.ModeOf(l) == rules.Enforce {
			offer(record.Stage{Rule: l.Name, Resource: l.Resource, Cluster: l.Scope == rules.Cluster, PerSecond: rate})
		}
	}
	for _, s := range f.Set.System {
		if s.MaxQPS != nil && rules.ModeOf(s) == rules.Enforce {
			offer(record.Stage{Rule: s.Name, Resource: rules.AllTraffic, PerSecond: *s.MaxQPS * float64(max(f.Instances, 1))})
		}
	}
	return tightest
}

func (f Fleet) adaptive() map[string]string {
	byResource := map[string]string{}
	for _, l := range f.Set.Limits {
		if l.Algorithm == rules.Adaptive && !l.Regex && !l.Selective() && rules.ModeOf(l) == rules.Enforce {
			byResource[l.Resource] = l.Name
		}
	}
	return byResource
}

type funneler struct {
	stages   map[string]record.Stage
	groups   map[string][]string // by route: those that hold all its requests
	adaptive map[string]string   // by resource: an enforced adaptive limit on all its traffic
	router   *engine.Engine
	probes   int
}

// Funnels sets own's limits, as the fleet's totals, against those of the services behind
// its routes. Those that overflow come first, and limits with nothing known behind them last.
func Funnels(own Fleet, behind map[string][]string, services []Fleet) (funnels []record.Funnel, findings rules.Problems, err error) {
	f := funneler{stages: own.stages(), groups: own.Set.EnclosingGroups(), adaptive: own.adaptive(), router: engine.New()}
	if len(services) > 0 {
		if err := f.router.Apply(&rules.Set{Routes: own.Set.Routes, Groups: own.Set.Groups}); err != nil {
			return nil, nil, err
		}
	}
	funnels, shown := []record.Funnel{}, map[string]bool{}
	for _, service := range services {
		routes := slices.DeleteFunc(slices.Clone(own.Set.Routes), func(r *rules.Route) bool { return !slices.Contains(behind[r.Name], service.App) })
		stages := service.stages()
		for _, resource := range slices.Sorted(maps.Keys(stages)) {
			funnel := f.funnel(routes, stages[resource])
			if len(funnel.Routes) == 0 {
				continue
			}
			funnels = append(funnels, funnel)
			for _, front := range funnel.Front {
				shown[front.Resource] = true
			}
			if funnel.Overflows {
				findings.Add(rules.Problem{Rule: funnel.Front[0].Rule, Field: "threshold"}.Saying(
					"the fleet lets %v requests a second through to app %q, whose rule %q allows only %v",
					round(funnel.PerSecond), service.App, funnel.Behind.Rule, round(funnel.Behind.PerSecond)))
			}
		}
	}
	for _, resource := range slices.Sorted(maps.Keys(f.stages)) {
		if stage := f.stages[resource]; !shown[resource] {
			funnels = append(funnels, record.Funnel{Front: []record.Stage{stage}, PerSecond: stage.PerSecond})
		}
	}
	fitting := slices.DeleteFunc(slices.Clone(funnels), func(f record.Funnel) bool { return f.Overflows })
	funnels = append(slices.DeleteFunc(funnels, func(f record.Funnel) bool { return !f.Overflows }), fitting...)
	return funnels[:min(len(funnels), maxFunnels)], findings, nil
}

// funnel adds up the tightest limit on each way that leads to a service's limit.
func (f *funneler) funnel(routes []*rules.Route, behind record.Stage) record.Funnel {
	funnel, capped := record.Funnel{Front: []record.Stage{}, Behind: &behind}, true
	for _, route := range routes {
		resources := f.way(route, behind.Resource)
		if resources == nil {
			continue
		}
		funnel.Routes = append(funnel.Routes, route.Name)
		for _, resource := range append(slices.Clip(resources), rules.AllTraffic) {
			if name := f.adaptive[resource]; name != "" && !slices.Contains(funnel.Adaptive, name) {
				funnel.Adaptive = append(funnel.Adaptive, name)
			}
		}
		var met []record.Stage
		for _, resource := range resources {
			if stage, ok := f.stages[resource]; ok {
				met = append(met, stage)
			}
		}
		if len(met) == 0 {
			capped = false
		} else if stage := slices.MinFunc(met, func(a, b record.Stage) int { return cmp.Compare(a.PerSecond, b.PerSecond) }); !slices.Contains(funnel.Front, stage) {
			funnel.Front, funnel.PerSecond = append(funnel.Front, stage), funnel.PerSecond+stage.PerSecond
		}
	}
	if all, ok := f.stages[rules.AllTraffic]; ok && (!capped || all.PerSecond < funnel.PerSecond) {
		funnel.Front, funnel.PerSecond = []record.Stage{all}, all.PerSecond
	} else if !capped {
		funnel.Front, funnel.PerSecond = []record.Stage{}, 0
	}
	funnel.Overflows = funnel.PerSecond > behind.PerSecond*(1+1e-9)
	return funnel
}

// endpoint is a resource named by its URL: /orders, POST /orders or POST:/orders.
var (
	endpoint = regexp.MustCompile(`^(?:([A-Z]+)[ :])?(/\S*)$`)
	wildcard = regexp.MustCompile(`\{[^/]*\}|\*+|\?`)
)

// way gives the resources that a request passes on a route to a service's resource,
// or nil if it is not known to lead there.
func (f *funneler) way(route *rules.Route, resource string) []string {
	if resource == rules.AllTraffic || resource == route.Name {
		return append([]string{route.Name}, f.groups[route.Name]...)
	}
	parts := endpoint.FindStringSubmatch(resource)
	if parts == nil || route.Rewrite.Regex != "" {
		return nil
	}
	path, prefixed := strings.CutPrefix(parts[2], strings.TrimSuffix(route.PrefixPath, "/"))
	req := probe{method: cmp.Or(parts[1], first(route.Match.Methods), http.MethodGet), host: wildcard.ReplaceAllString(first(route.Match.Hosts), "1")}
	for _, pattern := range route.Match.Paths {
		segments := strings.Split(pattern, "/")
		if f.probes++; !prefixed || len(segments) <= route.StripPrefix || f.probes > maxProbes {
			continue
		}
		req.path = wildcard.ReplaceAllString(strings.Join(segments[:route.StripPrefix+1], "/")+path, "1")
		var call engine.Call
		f.router.Route(&call, req, 0)
		if met := slices.Sorted(maps.Keys(f.router.Drain(0).Resources)); slices.Contains(met, route.Name) {
			return met
		}
	}
	return nil
}

func first(list []string) string {
	if len(list) == 0 {
		return ""
	}
	return list[0]
}

// A probe is a made-up request, to see which route and groups it falls in.
type probe struct {
	request.None
	method, host, path string
}

func (p probe) Method() string { return p.method }
func (p probe) Host() string   { return p.host }
func (p probe) Path() string   { return p.path }
