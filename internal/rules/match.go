package rules

import "cmp"

// Match selects requests. Every part that is set must hold; within Paths and
// Regex together, Methods, or Hosts, one entry is enough.
type Match struct {
	Paths   []string          `json:"paths,omitempty"` // Ant patterns; {id} names a path variable
	Regex   []string          `json:"regex,omitempty"` // over the whole path
	Methods []string          `json:"methods,omitempty"`
	Hosts   []string          `json:"hosts,omitempty"` // without port; * is one label, ** any number
	Headers map[string]Filter `json:"headers,omitempty"`
	Query   map[string]Filter `json:"query,omitempty"`
}

var (
	otherRequests = Unknowable(
		"It would match other requests, and single requests are not recorded. Try it on an access log with sluice replay.")
	onlyPaths = Noted("Sentinel's groups match only on the path, so there the group has every request to these paths")
)

var pathsField = Field{
	Path: "match.paths", Export: Written, Preview: otherRequests,
	Control: Lines, Label: "Paths", Example: "/api/order/**",
	Help: "One pattern to a line: * within a segment, ** for any depth, {id} for a path variable.",
}

var methodsField = Field{
	Path: "match.methods", Export: onlyPaths, Preview: otherRequests,
	Control: Commas, Label: "Methods", Example: "GET, POST", Help: "Leave empty for all.",
}

var moreToMatch = FormSection{Title: "More to match", Fields: []Field{
	{Path: "match.regex", Export: Written, Preview: otherRequests, Control: Lines, Label: "Paths by regular expression"},
	{
		Path: "match.hosts", Export: onlyPaths, Preview: otherRequests,
		Control: Commas, Label: "Hosts", Example: "shop.example, *.shop.example",
	},
	{Path: "match.headers", Export: onlyPaths, Preview: otherRequests, Control: Filters, Label: "Headers", Example: "X-Env: canary"},
	{Path: "match.query", Export: onlyPaths, Preview: otherRequests, Control: Filters, Label: "Query", Example: "channel: app"},
}}

// Filter tests a value in at most one way. With none set, any value passes.
// In a rule file, plain text is short for {exact: text}.
type Filter struct {
	Exact    string `json:"exact,omitempty"`
	Prefix   string `json:"prefix,omitempty"`
	Contains string `json:"contains,omitempty"`
	Regex    string `json:"regex,omitempty"` // over the whole value
}

// Priority orders groups for system protection, which sheds the lowest first.
type Priority string

// The priorities. The zero value is normal.
const (
	Low    Priority = "low"
	Normal Priority = "normal"
	High   Priority = "high"
)

// Group names a set of requests. A request is in every group that matches.
type Group struct {
	Meta
	Match    Match    `json:"match"`
	Priority Priority `json:"priority,omitempty"`
}

// Kind implements Rule.
func (*Group) Kind() Kind { return KindGroup }

func (g *Group) inForce(Rule) any {
	filled := *g
	filled.Priority = cmp.Or(g.Priority, Normal)
	return filled
}

var shedsAlike = Noted("Sentinel sheds all traffic alike")

var groupSpec = KindSpec{
	Noun: "group", Heading: "Groups", About: "Sets of requests to protect together.",
	Export: Written, Preview: otherRequests,
	Form: []FormSection{
		{Fields: []Field{
			nameField,
			descField,
			pathsField,
			methodsField,
			{Path: "priority", Control: Select, Label: "Priority", Help: "System rules shed the lowest first.", Choices: []Choice{
				choice(Normal, Dropped, Inert),
				choice(Low, shedsAlike, Inert),
				choice(High, shedsAlike, Inert),
			}},
		}},
		moreToMatch,
	},
}
