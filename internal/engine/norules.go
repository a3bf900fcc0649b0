package engine

import (
	"net/http"

	"github.com/sluice-gateway/sluice/internal/rules"
)

// NoRules is the answer of a service that does not know its rules yet.
var NoRules = newRefusal("", "", http.StatusServiceUnavailable, "The service is not ready: no rules have arrived yet.", rules.Answer{})
