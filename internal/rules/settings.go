package rules

import (
	"cmp"
	"reflect"
)

// DefaultOriginHeader carries the calling app's name unless Settings names another.
const DefaultOriginHeader = "X-Sluice-Origin"

// settingsPrefix starts the path of a setting in the rule file and in its problems.
const settingsPrefix = "settings."

// Settings apply to the app as a whole, and are released with its rules.
type Settings struct {
	OriginHeader string `json:"originHeader,omitempty"`
	JWT          JWT    `json:"jwt,omitzero"`
	// EnvoyOverrides is the mode of the limits that Envoy sends with its descriptors.
	EnvoyOverrides Mode `json:"envoyOverrides,omitempty"`
}

var settingsSpec = KindSpec{
	Noun: "settings", Heading: "Settings", About: "What applies to the app as a whole.",
	Export: Written, Preview: Unknowable("A setting may bear on every rule, which recorded counts do not show."),
	Form: []FormSection{{Fields: append([]Field{
		{Path: "originHeader", Export: Dropped, Preview: Inert, Label: "The header that names the calling app"},
		{
			Path: "envoyOverrides", Control: Select, Label: "Limits that Envoy sends with a request",
			Choices: []Choice{choice(Enforce, Dropped, Inert), choice(Shadow, Dropped, Inert)},
		},
	}, jwtFields...)}},
}

func (s Settings) withDefaults() Settings {
	s.OriginHeader = cmp.Or(s.OriginHeader, DefaultOriginHeader)
	s.EnvoyOverrides = cmp.Or(s.EnvoyOverrides, Enforce)
	return s
}

// with returns s with some settings as from has them.
func (s Settings) with(from Settings, paths ...string) Settings {
	for _, path := range paths {
		slot, _, _ := locate(reflect.ValueOf(&s).Elem(), path)
		value, _, _ := locate(reflect.ValueOf(from), path)
		slot.Set(value)
	}
	return s
}

// agreesWith reports whether one setting has the same value in force in both.
func (s Settings) agreesWith(other Settings, path string) bool {
	return s.with(other, path).withDefaults() == s.withDefaults()
}

// changedIn returns the paths of the settings that have another value in force in after.
func (s Settings) changedIn(after Settings) (paths []string) {
	if s == after {
		return nil
	}
	for _, c := range rawChanges(s.withDefaults(), after.withDefaults()) {
		paths = append(paths, c.Field)
	}
	return paths
}

// overlaid has the settings that top states in place of its own.
func (s Settings) overlaid(top Settings) Settings {
	s.OriginHeader = cmp.Or(top.OriginHeader, s.OriginHeader)
	s.EnvoyOverrides = cmp.Or(top.EnvoyOverrides, s.EnvoyOverrides)
	s.JWT.JWKS = cmp.Or(top.JWT.JWKS, s.JWT.JWKS)
	s.JWT.Issuer = cmp.Or(top.JWT.Issuer, s.JWT.Issuer)
	s.JWT.Audience = cmp.Or(top.JWT.Audience, s.JWT.Audience)
	return s
}
