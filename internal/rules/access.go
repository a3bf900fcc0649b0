package rules

import "cmp"

// Access lets in only the key values in Allow, or all but those in Deny. A
// request that lacks the key is on neither list.
type Access struct {
	Meta
	Resource string   `json:"resource"`
	Regex    bool     `json:"regex,omitempty"`
	Key      []Key    `json:"key"`
	Allow    []string `json:"allow,omitempty"`
	Deny     []string `json:"deny,omitempty"`
	Mode     Mode     `json:"mode,omitempty"`
}

// Kind implements Rule.
func (*Access) Kind() Kind { return KindAccess }

func (a *Access) inForce(Rule) any {
	filled := *a
	filled.Mode = cmp.Or(a.Mode, Enforce)
	return filled
}

var accessSpec = KindSpec{
	Noun: "access list", Heading: "Access lists", About: "Who may enter at all.",
	Export: Written, Preview: onlyLimits,
	Form: []FormSection{{Fields: []Field{
		nameField,
		descField,
		resourceField(onlyLimits),
		{Path: "key", Export: Written, Preview: onlyLimits, Control: Commas, Label: "Key", Example: "ip", Help: keyHelp},
		{
			Path: "allow", Export: Written, Preview: onlyLimits,
			Control: Lines, Label: "Allow only", Example: "192.0.2.0/24",
			Help: "One value or network to a line. Fill in this list or the next.",
		},
		{Path: "deny", Export: Written, Preview: onlyLimits, Control: Lines, Label: "Deny"},
		modeField,
		regexField(onlyLimits),
	}}},
}
