package gateway

import (
	"net/http"
	"strings"

	"github.com/sluice-gateway/sluice/internal/engine"
)

// wireNames has the fields that the gateway adds to most messages, as HTTP/2 spells them.
// net/http looks none of them up, and would allocate to put each in lower case again.
var wireNames = inLowerCase(
	requestIDField, "X-Forwarded-For", "X-Forwarded-Proto", "X-Forwarded-Host", "X-Forwarded-Port",
	engine.LimitHeader, engine.RemainingHeader, engine.ResetHeader, engine.RateLimitHeader, engine.PolicyHeader,
)

// inLowerCase finds each name's lower case by the name as it is given, and by its canonical form.
func inLowerCase(names ...string) map[string]string {
	lower := map[string]string{}
	for _, name := range names {
		lower[name] = strings.ToLower(name)
		lower[http.CanonicalHeaderKey(name)] = lower[name]
	}
	return lower
}

// h2Key is a field's key in a header that net/http is to send. All spellings of a name have the same.
func h2Key(name string) string {
	if key, ok := wireNames[name]; ok {
		return key
	}
	canonical := http.CanonicalHeaderKey(name)
	if canonical != name {
		return h2Key(canonical)
	}
	return canonical
}

func h2TrailerKey(name string) string { return http.TrailerPrefix + http.CanonicalHeaderKey(name) }
