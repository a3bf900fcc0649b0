package rules

import (
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Key says where one part of a rule's key is read from, such as ip or
// header:X-User-Id.
type Key string

// Source is the part of a Key before the colon.
type Source string

// The sources. From FromHeader on, a name follows the colon.
const (
	FromIP     Source = "ip"
	FromHost   Source = "host"
	FromPath   Source = "path"
	FromOrigin Source = "origin"
	FromHeader Source = "header"
	FromQuery  Source = "query"
	FromCookie Source = "cookie"
	FromParam  Source = "param"
	FromArg    Source = "arg" // a negative index counts from the last argument
	FromJWT    Source = "jwt" // a claim of a verified bearer token
	FromBody   Source = "body"
	// FromDescriptor is an entry of a descriptor that Envoy sends.
	FromDescriptor Source = "descriptor"
)

// bodyFieldName is names with dots between, each with a letter or a digit in it.
var bodyFieldName = regexp.MustCompile(`^[_$@-]*[\pL\pN][^.\[\]\s]*(\.[_$@-]*[\pL\pN][^.\[\]\s]*)*$`)

// sourceSpec states one source. Checks, messages and the policy on secrets follow it; the engine's keyPart.value reads it.
type sourceSpec struct {
	source Source
	name   string // stands for what follows the colon in messages; empty if nothing may
	check  func(c checker, field, name string)
	secret bool // whatever its name
}

var sourceTable = []sourceSpec{
	{source: FromIP},
	{source: FromHost},
	{source: FromPath},
	{source: FromOrigin},
	{source: FromHeader, name: "NAME", check: checker.headerName},
	{source: FromQuery, name: "NAME", check: checker.keyName},
	{source: FromCookie, name: "NAME", check: checker.keyName, secret: true},
	{source: FromParam, name: "NAME", check: checker.keyName},
	{source: FromJWT, name: "CLAIM", check: checker.keyName},
	{source: FromBody, name: "FIELD", check: checker.bodyField},
	{source: FromDescriptor, name: "NAME", check: checker.keyName},
	{source: FromArg, name: "N", check: checker.argPosition},
}

// spec is zero for an unknown source.
func (s Source) spec() sourceSpec {
	for _, spec := range sourceTable {
		if spec.source == s {
			return spec
		}
	}
	return sourceSpec{}
}

// KeyForms lists how each source is written, as in "ip, header:NAME".
func KeyForms() string {
	var forms []string
	for _, spec := range sourceTable {
		forms = append(forms, strings.TrimSuffix(string(spec.source)+":"+spec.name, ":"))
	}
	return strings.Join(forms, ", ")
}

// Split returns the key's source and, if it has one, its name.
func (k Key) Split() (Source, string) {
	source, name, _ := strings.Cut(string(k), ":")
	return Source(source), name
}

// Reads reports whether the key is read from the source.
func (s Source) Reads(k Key) bool {
	source, _ := k.Split()
	return source == s
}

// ReadBy reports whether any key of the rule is read from the source.
func (s Source) ReadBy(r Rule) bool { return slices.ContainsFunc(AllKeysOf(r), s.Reads) }

// AllKeysOf lists the keys in every field of the rule that holds some, such as key and fairBy.
func AllKeysOf(r Rule) (keys []Key) {
	for _, f := range r.Kind().Spec().keyFields {
		if f.Type == reflect.TypeFor[[]Key]() {
			keys = append(keys, *f.in(r).Addr().Interface().(*[]Key)...)
		} else if key := f.in(r).String(); key != "" {
			keys = append(keys, Key(key))
		}
	}
	return keys
}

func (c checker) key(field string, key Key) {
	source, name := key.Split()
	switch spec := source.spec(); {
	case spec.source == "":
		c.bad(field, string(key), "%s is not one of: %s", KeyForms())
	case spec.name == "":
		if string(key) != string(source) {
			c.bad(field, string(key), "%s takes no name: write %s", source)
		}
	case name == "":
		c.bad(field, string(key), "%s needs a name: write %s:%s", source, spec.name)
	default:
		spec.check(c, field, name)
	}
}

func (c checker) keyName(field, name string) { c.line(field, name, MaxNameLength) }

func (c checker) argPosition(field, name string) {
	if _, err := strconv.ParseInt(name, 10, 16); err != nil {
		c.bad(field, string(FromArg)+":"+name, "%s needs the argument's position, such as arg:0")
	}
}

func (c checker) bodyField(field, name string) {
	key := string(FromBody) + ":" + name
	switch {
	case !c.line(field, name, MaxNameLength):
	case passwordName.MatchString(name):
		c.bad(field, key, "%s names a password, which could be guessed from the hash that the console keeps; count by the user's name")
	case !bodyFieldName.MatchString(name):
		c.bad(field, key, "%s is no field's name; write body:username, or body:user.name for a field within another")
	}
}
