package gateway

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/sluice-gateway/sluice/internal/engine"
)

// stated is what a trusted proxy has already said of a request.
type stated struct{ proto, host, port, prefix string }

// prepareFields makes the upstream's header. What the request says of its own
// origin is kept only if a trusted proxy said it. prefix is what the route cut from the path.
func (x *exchange) prepareFields(prefix string) {
	var (
		out   = x.outbound[:0]
		start = len(x.text)
		said  stated
		via   = -1 // the last such field in out
	)
	for _, f := range x.req.fields {
		switch {
		case f.is(requestIDField): // written below
		case !x.peer.trusted && f.is(x.g.opts.Engine.OriginHeader()): // dropped
		case !f.claimsOrigin():
			if f.is("Via") {
				via = len(out)
			}
			out = append(out, f)
		case !x.peer.trusted: // dropped
		case f.is("X-Forwarded-For"):
			x.text = append(x.text, f.value...)
			x.text = append(x.text, ", "...)
		case f.is("X-Forwarded-Prefix") && prefix != "":
			said.prefix += strings.TrimSuffix(f.value, "/")
		default:
			said.note(f)
			out = append(out, f)
		}
	}
	x.text = append(x.text, x.peer.text...)
	out = append(out, field{"X-Forwarded-For", view(x.text[start:])}, field{requestIDField, x.id})
	if said.proto == "" {
		out = append(out, field{"X-Forwarded-Proto", x.peer.scheme})
	}
	if said.host == "" && x.req.host != "" {
		out = append(out, field{"X-Forwarded-Host", x.req.host})
	}
	if said.port == "" {
		scheme := cmp.Or(x.route.proto, said.proto, x.peer.scheme)
		host := cmp.Or(x.route.publicHost, said.host, x.req.host)
		out = append(out, field{"X-Forwarded-Port", publicPort(scheme, host)})
	}
	if prefix != "" {
		out = append(out, field{"X-Forwarded-Prefix", x.joined(said.prefix, prefix)})
	}
	if via < 0 {
		out = append(out, field{"Via", x.via()})
	} else {
		out[via].value = x.joined(out[via].value, ", ", x.via())
	}
	if x.req.acceptsTrailers {
		out = append(out, field{"TE", "trailers"})
	}
	x.outbound = x.route.request.apply(out)
}

// note keeps the first entry of each field, which is that of the proxy nearest the client.
func (s *stated) note(f field) {
	first, _, _ := strings.Cut(f.value, ",")
	switch {
	case f.is("X-Forwarded-Proto"):
		s.proto = cmp.Or(s.proto, first)
	case f.is("X-Forwarded-Host"):
		s.host = cmp.Or(s.host, first)
	case f.is("X-Forwarded-Port"):
		s.port = cmp.Or(s.port, first)
	}
}

// publicPort is the port that the client asked for, which a redirect needs. The gateway may listen on another.
func publicPort(scheme, host string) string {
	name := strings.TrimRightFunc(host, func(r rune) bool { return r >= '0' && r <= '9' })
	switch {
	case name != host && strings.HasSuffix(name, ":"):
		return host[len(name):]
	case strings.EqualFold(scheme, "https") || strings.EqualFold(scheme, "wss"):
		return "443"
	}
	return "80"
}

func (x *exchange) via() string {
	switch x.req.proto {
	case "HTTP/1.1":
		return "1.1 sluice"
	case "HTTP/1.0":
		return "1.0 sluice"
	}
	return "2.0 sluice"
}

// joined puts texts together in the exchange's own memory.
func (x *exchange) joined(texts ...string) string {
	start := len(x.text)
	for _, text := range texts {
		x.text = append(x.text, text...)
	}
	return view(x.text[start:])
}

// claimsOrigin takes underscores for dashes, as CGI, PHP and WSGI do.
func (f field) claimsOrigin() bool {
	const prefix = "X-Forwarded-"
	startsWithX := len(f.name) > 1 && (f.name[0] == 'X' || f.name[0] == 'x')
	if startsWithX && strings.IndexByte(f.name, '_') > 0 {
		f.name = strings.ReplaceAll(f.name, "_", "-")
	}
	hasPrefix := len(f.name) > len(prefix) && strings.EqualFold(f.name[:len(prefix)], prefix)
	return hasPrefix || f.is("Forwarded") || f.is("X-Real-Ip")
}

// withAdded puts the gateway's fields in the upstream's answer. Of two sets of rate-limit figures it keeps the tighter.
func (x *exchange) withAdded(res *responseMessage) fields {
	fs := res.fields
	if x.verdict.Limited && x.upstreamIsTighter(res) {
		x.added = slices.DeleteFunc(x.added, func(f field) bool {
			return f.name == engine.LimitHeader || f.name == engine.RemainingHeader || f.name == engine.ResetHeader
		})
	}
	for _, f := range x.added {
		isList := f.name == engine.RateLimitHeader || f.name == engine.PolicyHeader // the upstream's limits apply too
		if !isList {
			fs = fs.without(f.name)
		}
	}
	return append(fs, x.added...)
}

func (x *exchange) upstreamIsTighter(res *responseMessage) bool {
	if res.status == http.StatusTooManyRequests { // beside its refusal, figures that say there is room would mislead
		return true
	}
	return !x.verdict.IsTighter(res.fields.get(engine.RemainingHeader), res.fields.get(engine.ResetHeader))
}

// editAnswer has the route's say on any answer, the upstream's or the gateway's own.
func (x *exchange) editAnswer(fs fields) fields {
	if x.route == nil {
		return fs
	}
	fs = x.route.response.apply(fs)
	if refusal := x.verdict.Refusal; refusal != nil { // its headers are written for this answer, and the route's for all
		refusal.OwnHeaders(func(name, value string) { fs = append(fs.without(name), field{name, value}) })
	}
	if x.route.cors != nil {
		fs = x.addCORS(fs)
	}
	return fs
}
