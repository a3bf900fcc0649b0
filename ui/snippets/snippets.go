// Package snippets has the lines that make a proxy ask sluice decide. The Instances page
// shows them, tests hold the guide to them, and make interop runs them in the real proxies.
package snippets

import (
	"embed"
	"net/http"
	"slices"
	"strings"
	"text/template"

	"github.com/sluice-gateway/sluice/internal/rules"
)

// Host and Port are where sluice decide listens by default, and where the lines look for it.
const (
	Host = "127.0.0.1"
	Port = "8081"
)

//go:embed *.tmpl
var files embed.FS

var templates = template.Must(template.New("").Delims("<%", "%>").ParseFS(files, "*.tmpl"))

// Snippet is one proxy's lines.
type Snippet struct{ Proxy, Text string }

// For returns each proxy's lines for an app with those rules, which may be nil.
func For(set *rules.Set) []Snippet {
	if set == nil {
		set = new(rules.Set)
	}
	values := map[string]any{"Host": Host, "Port": Port, "Statuses": statusesOf(set), "Domain": domainOf(set)}
	var all []Snippet
	for _, proxy := range []string{"nginx", "Traefik", "Caddy", "Envoy"} {
		var text strings.Builder
		if err := templates.ExecuteTemplate(&text, strings.ToLower(proxy)+".tmpl", values); err != nil {
			panic(err) // they are embedded, and tested
		}
		all = append(all, Snippet{proxy, strings.TrimSpace(text.String())})
	}
	return all
}

// statusesOf lists the errors with which the rules can refuse, as nginx needs a line for each.
func statusesOf(set *rules.Set) []int {
	statuses := []int{http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden, http.StatusServiceUnavailable}
	for _, l := range set.Limits {
		statuses = append(statuses, l.Refusal.Status)
	}
	slices.Sort(statuses)
	needsNoLine := func(status int) bool { return status < http.StatusBadRequest || status == http.StatusTooManyRequests }
	return slices.DeleteFunc(slices.Compact(statuses), needsNoLine)
}

func domainOf(set *rules.Set) string {
	for _, l := range set.Limits {
		if l.IsForEnvoy() {
			return l.Resource
		}
	}
	return "edge"
}
