package replay

import (
	"net/http"

	"github.com/sluice-gateway/sluice/internal/engine"
	"github.com/sluice-gateway/sluice/internal/request"
)

func (e *entry) QueryValues(name string, to *request.Values) { to.AddQuery(e.query, name) }

// HeaderValues takes each OPTIONS for a preflight, as nearly all are: no log holds the headers that would tell.
func (e *entry) HeaderValues(name string, to *request.Values) {
	var value string
	switch {
	case name == "Host":
		value = e.host
	case name == "Referer":
		value = e.referer
	case name == "User-Agent":
		value = e.agent
	case name == "Origin" && e.method == http.MethodOptions:
		value = "null"
	case name == engine.PreflightMethod && e.method == http.MethodOptions:
		value = engine.UnknownMethod
	}
	if value != "" {
		to.Add(value)
	}
}
