package engine

import (
	"net/url"
	"strings"
)

// Values are what a request gives for one header, query parameter or cookie. Of
// several, one upstream takes the first and another the last, so rules take each.
type Values struct {
	exact []string
	// alike came in a way that only some upstreams take for the name. They pick no route.
	alike []string
}

// Add takes a value that was sent under the name.
func (v *Values) Add(value string) { v.exact = append(v.exact, value) }

// AddField takes a header field's value if its name is the one wanted, or is so
// to CGI, PHP and WSGI, which cannot tell an underscore from a dash.
func (v *Values) AddField(name, value, wanted string) {
	if len(name) != len(wanted) {
		return
	}
	values := &v.exact
	for i := range len(name) {
		a, b := name[i], wanted[i]
		switch {
		case a == b || lowerASCII(a) == lowerASCII(b):
		case a == '_' && b == '-' || a == '-' && b == '_':
			values = &v.alike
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
		return &v.exact
	case len(name) == len(wanted) && strings.EqualFold(name, wanted):
		return &v.alike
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
				v.alike = append(v.alike, cookieValue(value))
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

func (v *Values) reset() { v.exact, v.alike = v.exact[:0], v.alike[:0] }

func (v *Values) first() string {
	if len(v.exact) == 0 {
		return ""
	}
	return v.exact[0]
}

// several reports whether an upstream may read another value than the first.
func (v *Values) several() bool { return len(v.exact) > 1 || len(v.alike) > 0 }

// valuesOf reads a header, a query parameter or a cookie. The result holds until the next is read.
func (c *Call) valuesOf(from source, name string) *Values {
	v := &c.values
	v.reset()
	switch from {
	case fromQuery:
		c.request.QueryValues(name, v)
	case fromCookie:
		c.cookieLines.reset()
		c.request.HeaderValues("Cookie", &c.cookieLines)
		for _, line := range c.cookieLines.exact {
			v.addCookies(line, name)
		}
	default:
		c.request.HeaderValues(name, v)
	}
	return v
}

// firstValue also notes if there are more.
func (c *Call) firstValue(from source, name string) string {
	v := c.valuesOf(from, name)
	if v.several() {
		c.ambiguous = true
	}
	return v.first()
}

// FirstHeader reads a header of any request, in the Call's own memory.
func (c *Call) FirstHeader(of Request, name string) string {
	c.values.reset()
	of.HeaderValues(name, &c.values)
	return c.values.first()
}
