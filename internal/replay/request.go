package replay

import (
	"net/http"

	"github.com/sluice-gateway/sluice/internal/engine"
)

func (e *entry) QueryValues(name string, to *engine.Values) { to.AddQuery(e.query, name) }

// HeaderValues takes each OPTIONS for a preflight, as nearly all are: no log holds the headers that would tell.
func (e *entry) HeaderValues(name string, to *engine.Values) {
	value, _ := e.Header(name)
	if e.method == http.MethodOptions {
		switch name {
		case "Origin":
			value = "null"
		case engine.PreflightMethod:
			value = engine.UnknownMethod
		}
	}
	if value != "" {
		to.Add(value)
	}
}
