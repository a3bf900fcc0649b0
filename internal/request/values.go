package request

import (
	"net/url"
	"strings"
)

// Values are what a request gives for one header, query parameter or cookie. Of
// several, one upstream takes the first and another the last, so rules take each.
type Values struct {
	// Exact were sent under the very name.
	Exact []string
	// Alike came in a way that only some upstreams take for the name. They pick no route.
	Alike []string

	cookieLines []string
}

// Add takes a value that was sent under the name.
func (v *Values) Add(value string) { v.Exact = append(v.Exact, value) }

// AddField takes a header field's value if its name is the one wanted, or is so
// to CGI, PHP and WSGI, which cannot tell an underscore from a dash.
func (v *Values) AddField(name, value, wanted string) {
	if len(name) != len(wanted) {
		return
	}
	values := &v.Exact
	for i := range len(name) {
		a, b := name[i], wanted[i]
		switch {
		case a == b || lowerASCII(a) == lowerASCII(b):
		case (a == '_' && b == '-') || (a == '-' && b == '_'):
			values = &v.Alike
		default:
			return
		}
	}
	*values = append(*values, value)
}

// AddQuery takes the values of a parameter from a query as it was sent.
func (v *Values) AddQuery(query, wanted string) {
	// URL.Query would build a map of every parameter for each rule that asks, and gives up on a long query.
	for pair := range strings.SplitSeq(query, "&") {
		name, value, _ := strings.Cut(pair, "=")
		if values := v.listFor(unescapeQuery(name), wanted); values != nil {
			*values = append(*values, unescapeQuery(value))
		} else if wanted == MethodField && isEscapedMethodField(name) {
			v.Alike = append(v.Alike, unescapeQuery(value))
		}
		if strings.IndexByte(pair, ';') >= 0 {
			v.addBetweenSemicolons(pair, wanted)
		}
	}
}

// addBetweenSemicolons reads a pair as Netty, Vert.x and Rack 2 do, for which a semicolon also ends a parameter.
func (v *Values) addBetweenSemicolons(pair, wanted string) {
	for inner := range strings.SplitSeq(pair, ";") {
		name, value, _ := strings.Cut(strings.TrimLeft(inner, " "), "=")
		if v.listFor(unescapeQuery(name), wanted) != nil {
			v.Alike = append(v.Alike, unescapeQuery(value))
		}
	}
}

func unescapeQuery(text string) string {
	if plain, err := url.QueryUnescape(text); err == nil {
		return plain
	}
	return text
}

// listFor knows that nginx and ASP.NET ignore the letter case of a parameter's or a cookie's name.
func (v *Values) listFor(name, wanted string) *[]string {
	switch {
	case name == wanted:
		return &v.Exact
	case len(name) == len(wanted) && strings.EqualFold(name, wanted):
		return &v.Alike
	}
	return nil
}

// addCookies takes the values of a cookie from a Cookie line. It skips nothing for
// being malformed, as net/http would: other servers do not.
func (v *Values) addCookies(line, wanted string) {
	for pair := range strings.SplitSeq(line, ";") {
		name, value, _ := strings.Cut(pair, "=")
		if values := v.listFor(strings.TrimSpace(name), wanted); values != nil {
			*values = append(*values, cookieValue(value))
		}
		// For nginx a comma also starts a cookie, and for Python a space does.
		pair = strings.TrimSpace(pair)
		end := strings.IndexAny(pair, ", \t")
		if end < 0 {
			continue
		}
		for inner := range strings.FieldsFuncSeq(pair[end:], func(r rune) bool { return r == ',' || r == ' ' || r == '\t' }) {
			name, value, isPair := strings.Cut(inner, "=")
			if isPair && v.listFor(name, wanted) != nil {
				v.Alike = append(v.Alike, cookieValue(value))
			}
		}
	}
}

func cookieValue(text string) string {
	text = strings.TrimSpace(text)
	if len(text) > 1 && text[0] == '"' && text[len(text)-1] == '"' {
		return text[1 : len(text)-1]
	}
	return text
}

func (v *Values) reset() { v.Exact, v.Alike = v.Exact[:0], v.Alike[:0] }

// ReadHeader replaces v with the values of a header, whose name is canonical.
func (v *Values) ReadHeader(r Request, name string) {
	v.reset()
	r.HeaderValues(name, v)
}

// ReadQuery replaces v with the values of a query parameter.
func (v *Values) ReadQuery(r Request, name string) {
	v.reset()
	r.QueryValues(name, v)
}

// ReadCookie replaces v with the values of a cookie.
func (v *Values) ReadCookie(r Request, name string) {
	v.ReadHeader(r, "Cookie")
	v.cookieLines = append(v.cookieLines[:0], v.Exact...)
	v.reset()
	for _, line := range v.cookieLines {
		v.addCookies(line, name)
	}
}

// First is the first exact value, or empty.
func (v *Values) First() string {
	if len(v.Exact) == 0 {
		return ""
	}
	return v.Exact[0]
}

// Several reports whether an upstream may read another value than the first.
func (v *Values) Several() bool { return len(v.Exact) > 1 || len(v.Alike) > 0 }
