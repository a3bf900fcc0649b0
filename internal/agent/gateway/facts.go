package gateway

import (
	"net/netip"
	"strconv"
	"strings"

	"github.com/sluice-gateway/sluice/internal/request"
)

// facts shows a request to the engine.
type facts struct {
	request.None
	x      *exchange
	values []string
}

func newFacts(x *exchange) facts { return facts{x: x} }

func (f *facts) Method() string { return f.x.req.method }
func (f *facts) Host() string   { return f.x.req.host }
func (f *facts) Path() string   { return f.x.path }

func (f *facts) HeaderValues(name string, to *request.Values) {
	switch r := &f.x.req; {
	case name == "Host" && r.host != "":
		to.Add(r.host)
	case name == "Upgrade" && r.upgrade != "":
		to.Add(r.upgrade)
	case name == "Content-Length" && r.declared:
		to.Add(strconv.FormatInt(r.length, 10))
	default:
		for i := range r.fields {
			if field := &r.fields[i]; len(field.name) == len(name) {
				to.AddField(field.name, field.value, name)
			}
		}
	}
}

func (f *facts) QueryValues(name string, to *request.Values) {
	to.AddQuery(strings.TrimPrefix(f.x.query, "?"), name)
}

func (f *facts) Client() netip.Addr {
	return f.x.g.opts.TrustedProxies.Client(f.x.peer.addr, f.all("X-Forwarded-For")...)
}

func (f *facts) all(name string) []string {
	f.values = f.values[:0]
	for _, field := range f.x.req.fields {
		if field.is(name) {
			f.values = append(f.values, field.value)
		}
	}
	return f.values
}

// RequestID implements engine.Identified: a refusal is found by the ID that its client was given.
func (f *facts) RequestID() string { return f.x.id }
