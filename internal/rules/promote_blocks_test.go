package rules

import (
	"fmt"
	"strings"
	"testing"
)

func TestAPromotionTakesNoRequestsFromUnderABlock(t *testing.T) {
	const (
		api    = `{name: api, desc: d, match: {paths: [/api/**]}}`
		pay    = `{name: pay, desc: d, match: {paths: [/api/pay]}}`
		ban    = `{name: ban, desc: d, resource: api, key: [ip], deny: [10.0.0.1]}`
		stops  = `let in what "ban" blocks there; first block`
		warns  = `lets in what "ban" blocks there`
		banned = "\naccess: [" + ban + "]"
	)
	routes := func(all ...string) string { return "routes: [" + strings.Join(all, ", ") + "]" }
	payAt := func(match string) string { return strings.Replace(pay, "paths: [/api/pay]", match, 1) }
	alsoOn := func(resource, key string) string {
		return fmt.Sprintf("\naccess: [%s, {name: too, desc: d, resource: %q, key: [ip], deny: [%s]}]", ban, resource, key)
	}
	for name, test := range map[string]struct{ target, source, stop, note string }{
		"a new route ahead":    {routes(api) + banned, routes(pay, api), stops, ""},
		"one with a regex":     {routes(api) + banned, routes(payAt("regex: ['/api/p.*']"), api), stops, ""},
		"a route that moves":   {routes(api, pay) + banned, routes(pay, api), stops, ""},
		"a route that widens":  {routes(payAt("paths: [/pay]"), api) + banned, routes(pay, api), stops, ""},
		"another key is shut":  {routes(api) + alsoOn("pay", "10.0.0.2"), routes(pay, api), stops, ""},
		"the source's choice":  {routes(api) + banned, routes(pay, api) + banned, "", warns},
		"an allow list":        {routes(api) + strings.Replace(banned, "deny", "allow", 1), routes(pay, api), "", warns},
		"a route that narrows": {routes(api) + banned, strings.Replace(routes(api), "/**", "/v2/**", 1), "", "no longer matches"},
		"other paths":          {routes(api) + banned, routes(payAt("paths: ['/pay/{id}'], regex: ['/buy/.*']"), api), "", ""},
		"a new route behind":   {routes(api) + banned, routes(api, pay), "", ""},
		"it was ahead before":  {routes(pay, api) + banned, routes(pay, api), "", ""},
		"blocked there first":  {routes(api) + alsoOn("pay", "10.0.0.1"), routes(pay, api), "", ""},
		"blocked everywhere":   {routes(api) + alsoOn("*", "10.0.0.1"), routes(pay, api), "", ""},
		"an exception of 0": {
			routes(api) + "\nlimits: [{name: ban, desc: d, resource: api, key: [ip], threshold: 5, exceptions: {10.0.0.1: 0}}]",
			routes(pay, api), stops, "",
		},
	} {
		got, err := Environment{Set: setOf(t, test.source)}.Into(setOf(t, test.target))
		if (err != nil) != (test.stop != "") || !strings.Contains(fmt.Sprint(err), test.stop) {
			t.Errorf("%s: got the error %v, want %q", name, err, test.stop)
		}
		notes := got.Notes.Error()
		if strings.Contains(notes, " blocks ") != (test.note != "") || !strings.Contains(notes, test.note) {
			t.Errorf("%s: got the notes %q, want %q", name, notes, test.note)
		}
	}
}
