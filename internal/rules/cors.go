package rules

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

// Any, in a list of CORS, allows whatever a page asks for.
const Any = "*"

// CORS lets the pages of other origins call a route. The gateway answers their
// preflights itself. Without Origins, all of that is left to the upstream.
type CORS struct {
	// Origins are such as https://shop.example. A * stands for any scheme, for any
	// part of a host, or for any port or none. Alone, it stands for every origin.
	Origins       []string `json:"origins,omitempty"`
	Methods       []string `json:"methods,omitempty"`       // any, if empty
	Headers       []string `json:"headers,omitempty"`       // that a page may send; any, if empty
	ExposeHeaders []string `json:"exposeHeaders,omitempty"` // that a page may read, besides the gateway's own
	Credentials   bool     `json:"credentials,omitempty"`
	MaxAge        Duration `json:"maxAge,omitempty"` // for which a browser may keep a preflight's answer
}

// Preview asks only whether a route has any origins, since no rule then counts its preflights.
var corsFields = []Field{
	{
		Path: "cors.origins", Preview: Modelled, Control: Lines, Label: "Origins that may call", Example: "https://shop.example",
		Help: "One to a line; * stands for any part of a host. The gateway then answers preflights itself.",
	},
	{Path: "cors.methods", Preview: Inert, Control: Commas, Label: "Methods", Example: "GET, POST", Help: "Leave empty for all."},
	{
		Path: "cors.headers", Preview: Inert,
		Control: Commas, Label: "Request headers", Example: "Authorization", Help: "Leave empty for all.",
	},
	{Path: "cors.exposeHeaders", Preview: Inert, Control: Commas, Label: "Response headers that a page may read", Example: "X-Request-Id"},
	{Path: "cors.credentials", Preview: Inert, Control: Checkbox, Label: "Allow cookies and other credentials"},
	{Path: "cors.maxAge", Preview: Inert, NeverZero: true, Label: "Browsers remember a preflight for", Example: "30m"},
}

// DefaultCORSMaxAge is what Spring allows by default. Browsers keep an answer for two hours at most.
const DefaultCORSMaxAge = Duration(30 * time.Minute)

// IsZero reports whether nothing is set.
func (c CORS) IsZero() bool {
	return len(c.Origins)+len(c.Methods)+len(c.Headers)+len(c.ExposeHeaders) == 0 && !c.Credentials && c.MaxAge == 0
}

var originPattern = regexp.MustCompile(`^(\*|[a-z][a-z0-9+.-]*)://([a-z0-9_*.-]+|\[[0-9a-f:.]+\])(:(\*|[0-9]{1,5}))?$`)

func (c checker) cors(cors CORS) {
	if cors.IsZero() {
		return
	}
	c.must(len(cors.Origins) > 0, "cors.origins", "is required, such as https://shop.example")
	for _, origin := range cors.Origins {
		known := origin == Any || origin == "null" || originPattern.MatchString(origin)
		if !known || len(origin) > MaxTextLength {
			c.bad("cors.origins", origin, "%s is not an origin such as https://shop.example or https://*.shop.example, with no path")
		}
	}
	c.must(!cors.Credentials || !slices.Contains(cors.Origins, Any), "cors.origins",
		"with credentials, * would let every site act as your signed-in users; name the origins")
	for _, method := range cors.Methods {
		if !httpguts.ValidHeaderFieldName(method) || method != strings.ToUpper(method) {
			c.bad("cors.methods", method, "%s is not an HTTP method such as GET; leave methods out to match all")
		}
	}
	for _, name := range cors.Headers {
		c.headerName("cors.headers", name)
	}
	for _, name := range cors.ExposeHeaders {
		c.headerName("cors.exposeHeaders", name)
	}
	c.duration("cors.maxAge", cors.MaxAge)
}
