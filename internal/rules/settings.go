package rules

import "cmp"

// DefaultOriginHeader carries the calling app's name unless Settings names another.
const DefaultOriginHeader = "X-Sluice-Origin"

// settingsPrefix starts the path of a setting in the rule file and in its problems.
const settingsPrefix = "settings."

// Settings apply to the app as a whole, and are released with its rules.
type Settings struct {
	OriginHeader string `json:"originHeader,omitempty"`
}

var settingsSpec = KindSpec{
	Noun: "settings", Heading: "Settings", About: "What applies to the app as a whole.",
	Export: Written, Preview: Unknowable("A setting may bear on every rule, which recorded counts do not show."),
	Form: []FormSection{{Fields: []Field{
		{Path: "originHeader", Export: Dropped, Preview: Inert, Label: "The header that names the calling app"},
	}}},
}

func (s Settings) withDefaults() Settings {
	s.OriginHeader = cmp.Or(s.OriginHeader, DefaultOriginHeader)
	return s
}
