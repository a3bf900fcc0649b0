package gateway

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/rules"
)

const (
	allowOriginField      = "Access-Control-Allow-Origin"
	allowCredentialsField = "Access-Control-Allow-Credentials"
	exposeHeadersField    = "Access-Control-Expose-Headers"
)

// ownExposed are what a page needs to make sense of a refusal.
var ownExposed = []string{
	"Retry-After", engine.LimitHeader, engine.RemainingHeader, engine.ResetHeader, engine.ReasonHeader, engine.HeavyKeyHeader,
	engine.BannedHeader, engine.RateLimitHeader, engine.PolicyHeader,
	requestIDField,
}

// cors writes the answers that a route's rules.CORS calls for.
type cors struct {
	*engine.CORS
	anyOrigin   bool
	credentials bool
	exposed     string
	exposesAll  bool // name by name, as a browser takes no * along with credentials
	maxAge      string
}

func compileCORS(rule rules.CORS) *cors {
	if rule.IsZero() {
		return nil
	}
	return &cors{
		CORS:        engine.NewCORS(rule),
		anyOrigin:   slices.Contains(rule.Origins, rules.Any),
		credentials: rule.Credentials,
		exposed:     strings.Join(slices.Concat(rule.ExposeHeaders, ownExposed), ", "),
		exposesAll:  rule.Credentials && slices.Contains(rule.ExposeHeaders, rules.Any),
		maxAge:      strconv.FormatInt(int64(time.Duration(rule.MaxAge)/time.Second), 10),
	}
}

// answerPreflight says yes to one that the engine has allowed.
func (x *exchange) answerPreflight() bool {
	x.added = append(x.added,
		field{"Access-Control-Allow-Methods", x.req.fields.get(engine.PreflightMethod)},
		field{"Access-Control-Max-Age", x.route.cors.maxAge})
	if asked := strings.Join(x.facts.all(engine.PreflightHeaders), ", "); asked != "" {
		x.added = append(x.added, field{"Access-Control-Allow-Headers", asked})
	}
	return x.answerLocally(http.StatusNoContent, nil, "", "")
}

// addCORS has the last word on who may read an answer: a browser takes two grants for none.
func (x *exchange) addCORS(fs fields) fields {
	c, origin := x.route.cors, x.req.fields.get("Origin")
	fs = fs.without(allowOriginField).without(allowCredentialsField)
	var allowed bool
	if x.verdict.Preflight {
		allowed = x.verdict.Refusal == nil
		fs = append(fs, field{"Vary", "Origin, " + engine.PreflightMethod + ", " + engine.PreflightHeaders})
	} else {
		allowed = origin != "" && c.Allows(origin, x.req.method)
		fs = append(fs, field{"Vary", "Origin"})
	}
	if !allowed {
		return fs
	}
	if !x.verdict.Preflight {
		fs = append(fs, field{exposeHeadersField, x.exposedNames(fs)})
	}
	if c.anyOrigin {
		origin = rules.Any
	}
	if c.credentials {
		fs = append(fs, field{allowCredentialsField, "true"})
	}
	return append(fs, field{allowOriginField, origin})
}

func (x *exchange) exposedNames(fs fields) string {
	c, start := x.route.cors, len(x.text)
	add := func(name, _ string) {
		x.text = append(x.text, ", "...)
		x.text = append(x.text, name...)
	}
	x.text = append(x.text, c.exposed...)
	switch {
	case c.exposesAll:
		for _, f := range fs {
			add(f.name, f.value)
		}
	case x.verdict.Refusal != nil:
		x.verdict.Refusal.OwnHeaders(add)
	}
	return view(x.text[start:])
}
