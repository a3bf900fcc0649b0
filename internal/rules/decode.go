package rules

import (
	"cmp"
	"encoding"
	"reflect"
	"slices"
	"strings"

	"github.com/sluice-gateway/sluice/internal/rules/tree"
)

// A decoder fills the model's structs from a tree, and goes on after a fault
// so that the author sees all of them at once.
type decoder struct {
	regexes  RegexBudget
	problems Problems
	seen     *census
	kind     Kind // of the rule that is being read
	parsed   parsedValues
}

// declared returns what the table states of the field at path, which is nothing for a whole object.
func (d *decoder) declared(path string) *Field {
	spec := d.kind.Spec()
	if inner, ok := strings.CutPrefix(path, settingsPrefix); ok {
		spec, path = KindSettings.Spec(), inner
	}
	if spec == nil || spec.byPath[path] == nil {
		return &Field{Path: path}
	}
	return spec.byPath[path]
}

func (d *decoder) fail(n *tree.Node, path, format string, args ...any) {
	d.problems.Add(Problem{Line: n.Line, Field: path}.Saying(format, args...))
}

// value reports whether it could read n.
func (d *decoder) value(n *tree.Node, v reflect.Value, path string) bool {
	before := len(d.problems)
	if d.problems.full() {
		return false
	}
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		if r, ok := v.Interface().(Rule); ok {
			d.rule(n, r)
		} else if !d.value(n, v.Elem(), path) {
			v.SetZero()
		}
	case reflect.Struct:
		if filter, ok := v.Addr().Interface().(*Filter); ok && (n.Kind == tree.Scalar || n.Kind == tree.Null) {
			return n.Kind == tree.Null || d.value(n, reflect.ValueOf(&filter.Exact).Elem(), path)
		}
		d.object(n, v, path)
	case reflect.Slice:
		if items := n.Each(); len(items) > 0 {
			v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
			for i := range items {
				d.value(&items[i], v.Index(i), path)
			}
		}
	case reflect.Map:
		d.entries(n, v, path)
	default:
		if err := setScalar(n, v, d.declared(path)); err != nil {
			d.problems.Add(Problem{Line: n.Line, Field: path}.Because(err))
		}
	}
	return len(d.problems) == before
}

func (d *decoder) object(n *tree.Node, v reflect.Value, path string) {
	s := schemaOf(v.Type())
	if n.Kind != tree.Object {
		d.fail(n, path, "expected an object with fields such as %s, not %s", s.names[0], n)
		return
	}
	var written, given uint64 // by position in s.fields
	for i := 0; i < len(n.Items) && !d.problems.full(); i++ {
		item := &n.Items[i]
		at, ok := s.find(item.Key)
		if !ok {
			given |= d.unknown(item, s, path)
			continue
		}
		f := s.fields[at]
		target, fieldPath := v.FieldByIndex(f.index), joinPath(path, f.name)
		switch {
		case written&(1<<at) != 0:
			d.fail(item, fieldPath, "is given twice")
		case item.Kind == tree.Null || item.Blank() && target.Kind() != reflect.String && target.Type() != reflect.TypeFor[Filter]():
		default:
			given |= 1 << at
			if d.value(item, target, fieldPath) && target.IsZero() && d.declared(fieldPath).NeverZero {
				d.fail(item, fieldPath, "must be above 0; leave it out for the default")
			}
		}
		written |= 1 << at
	}
	if at, ok := s.byName["threshold"]; ok {
		d.threshold(n, v.Addr().Interface(), given&(1<<at) != 0)
	}
}

// threshold tells one that is left out from a written 0, which the rule itself cannot.
func (d *decoder) threshold(n *tree.Node, rule any, isGiven bool) {
	isNone := lacksThreshold(rule)
	if !isGiven && !isNone {
		d.fail(n, "threshold", "is required")
	}
	isUnread := slices.ContainsFunc(d.problems, func(p Problem) bool { return p.Rule == "" && p.Field == "threshold" })
	if isGiven && isNone && !isUnread {
		d.fail(cmp.Or(n.Get("threshold"), n), "threshold", zeroCeiling)
	}
}

// unknown reports a field that s lacks, and returns the bit of the field that
// was likely meant.
func (d *decoder) unknown(item *tree.Node, s *schema, path string) uint64 {
	nearest, likely := tree.Nearest(item.Key, s.names)
	if !likely {
		d.fail(item, path, "unknown field %s; the nearest is %q, of: %s", tree.Quote(item.Key), nearest, strings.Join(s.names, ", "))
		return 0
	}
	d.fail(item, joinPath(path, nearest), "unknown field %s; did you mean %q?", tree.Quote(item.Key), nearest)
	return 1 << s.byName[nearest]
}

func (d *decoder) entries(n *tree.Node, v reflect.Value, path string) {
	if n.Kind != tree.Object {
		d.fail(n, path, "expected names with values, such as {name: value}, not %s", n)
		return
	}
	for i := range n.Items {
		if v.IsNil() {
			v.Set(reflect.MakeMapWithSize(v.Type(), len(n.Items)))
		}
		item := &n.Items[i]
		key, entry := reflect.ValueOf(item.Key), reflect.New(v.Type().Elem()).Elem()
		if v.MapIndex(key).IsValid() {
			d.fail(item, path, "%s is given twice", tree.Quote(item.Key))
		}
		d.value(item, entry, path)
		v.SetMapIndex(key, entry)
	}
}

func setScalar(n *tree.Node, v reflect.Value, f *Field) error {
	switch target := v.Addr().Interface().(type) {
	case encoding.TextUnmarshaler: // a Duration or a Window
		if n.Kind != tree.Scalar {
			return tree.Errorf("must be a duration such as 500ms or 10s, not %s", n)
		}
		return target.UnmarshalText([]byte(n.Text))
	case *Key:
		// With a space after its colon, YAML reads header: X-User-Id as an object.
		if n.Kind == tree.Object && len(n.Items) == 1 && n.Items[0].Kind == tree.Scalar {
			*target = tidyKey(n.Items[0].Key + ":" + n.Items[0].Text)
			return nil
		}
	}
	switch v.Kind() {
	case reflect.Bool:
		b, err := n.Bool()
		v.SetBool(b)
		return err
	case reflect.Int, reflect.Int64:
		i, err := n.Int()
		v.SetInt(i)
		return err
	case reflect.Float64:
		f, err := n.Float()
		v.SetFloat(f)
		return err
	default:
		if n.Kind == tree.Null {
			return tree.Errorf(`has an entry with no value; if you mean the text "null", put it in quotes`)
		}
		if n.Kind != tree.Scalar {
			return tree.Errorf("must be text, not %s", n)
		}
		v.SetString(tidyText(n.Text, v.Type(), f))
		return nil
	}
}

// tidyText gives words whose letter case carries no meaning their one spelling.
func tidyText(text string, t reflect.Type, f *Field) string {
	switch path := f.Path; {
	case t == reflect.TypeFor[Key]():
		return string(tidyKey(text))
	case path == "match.methods", path == "cors.methods":
		return strings.ToUpper(strings.TrimSpace(text))
	case path == "match.hosts":
		return strings.ToLower(strings.TrimSpace(text))
	case path == "cors.origins":
		return strings.ToLower(strings.TrimSuffix(strings.TrimSpace(text), "/"))
	case f.Control == ResourceName, path == "name", path == "upstreams", path == "match.paths":
		return strings.TrimSpace(text)
	case path == "origin":
		return spelling(strings.TrimSpace(text), []string{OriginDefault, OriginOther})
	}
	return spelling(text, f.Words())
}

func spelling(text string, known []string) string {
	if len(known) == 0 || slices.Contains(known, text) {
		return text
	}
	for _, word := range known {
		if tree.Fold(word) == tree.Fold(text) {
			return word
		}
	}
	return text
}

func tidyKey(text string) Key {
	source, name, named := strings.Cut(text, ":")
	source = strings.ToLower(strings.TrimSpace(source))
	if named {
		return Key(source + ":" + strings.TrimSpace(name))
	}
	return Key(source)
}
