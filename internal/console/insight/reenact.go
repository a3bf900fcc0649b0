package insight

import (
	"cmp"
	"context"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// maxRetryArgs bounds the arguments that are padded out to reach the one that a key reads.
const maxRetryArgs = 32

var (
	// The parts of a combined key are joined by commas, with a backslash before a comma or backslash of their own.
	keyPart   = regexp.MustCompile(`(?:\\.|[^,\\])+`)
	keyEscape = regexp.MustCompile(`\\(.)`)
)

// A Reenactment is a refused request, as far as it can be put together again.
type Reenactment struct {
	record.Probe
	Rule    string      // that refused it, under the name that it has now
	Unknown []rules.Key // the parts of its key that left the instance only as a hash
}

// Reenact puts back into p what a refusal recorded only as the key of its rule.
func (s *Service) Reenact(ctx context.Context, actor record.Actor, name string, p record.Probe, rule string, id wire.KeyID) (
	Reenactment, error,
) {
	app, err := s.control.App(ctx, actor, name)
	if err != nil {
		return Reenactment{}, err
	}
	live, err := s.control.Snapshot(ctx, app, control.Live)
	if err != nil {
		return Reenactment{}, err
	}
	names, err := s.traffic.NamesOf(ctx, app)
	if err != nil {
		return Reenactment{}, err
	}
	again := Reenactment{Rule: names.Now(record.Series{Kind: record.RuleSeries, Name: rule})}
	set := live.Set
	if set.Find(again.Rule) == nil { // only a canary may have it
		_, tried, err := s.control.LiveCanary(ctx, app, live)
		if err != nil {
			return again, err
		}
		set = cmp.Or(tried, set)
	}
	again.Probe, again.Unknown = withKey(set, p, again.Rule, id)
	return again, nil
}

func withKey(set *rules.Set, p record.Probe, rule string, id wire.KeyID) (_ record.Probe, unknown []rules.Key) {
	originHeader := cmp.Or(set.Settings.OriginHeader, rules.DefaultOriginHeader)
	p.Headers = map[string]string{}
	found := set.Find(rule)
	key := rules.KeyOf(found)
	if r, isLimit := found.(*rules.Limit); isLimit {
		p.Chain = r.Chain
		if r.Origin != "" && r.Origin != rules.OriginOther {
			p.Headers[originHeader] = r.Origin
		}
	}
	if id.Missing || id.Key == "" {
		return p, nil
	}
	values := []string{id.Key}
	if len(key) > 1 {
		values = keyPart.FindAllString(id.Key, -1)
		for i, value := range values {
			values[i] = keyEscape.ReplaceAllString(value, "$1")
		}
	}
	if len(values) != len(key) || strings.HasPrefix(id.Key, "sha256:") {
		return p, key
	}
	query := url.Values{}
	for i, part := range key {
		switch source, name := part.Split(); source {
		case rules.FromHeader:
			p.Headers[name] = values[i]
		case rules.FromOrigin:
			p.Headers[originHeader] = values[i]
		case rules.FromQuery:
			query.Set(name, values[i])
		case rules.FromBody:
			p.Body = withField(p.Body, name, values[i])
		case rules.FromArg:
			p.Args = withArg(p.Args, name, values[i])
		case rules.FromIP, rules.FromHost, rules.FromPath, rules.FromParam: // the refusal has these
		default:
			unknown = append(unknown, part)
		}
	}
	if len(query) > 0 {
		p.URL += "?" + query.Encode()
	}
	return p, unknown
}

func withArg(args []string, index, value string) []string {
	i, _ := strconv.Atoi(index) // the rule was validated
	needed := max(i+1, -i)
	if needed > maxRetryArgs {
		return args
	}
	args = append(args, make([]string, max(needed-len(args), 0))...)
	args[(i+len(args))%len(args)] = value
	return args
}
