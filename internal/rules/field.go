package rules

import (
	"fmt"
	"reflect"
	"strings"
)

// Field states one field of a kind. Parsing, the form, the JSON Schema, Sentinel export and preview all follow it.
type Field struct {
	Path string // in the rule file, dotted

	// A field with Choices states neither of these: each choice does.
	Export  Export
	Preview Preview
	// Choices are the words that it takes. The first is the default, unless the field is required.
	Choices []Choice
	// NeverZero refuses a written 0, which would silently turn into the default.
	NeverZero bool
	// Unenforced means that neither the engine nor the gateway has a use for it.
	Unenforced bool

	Control Control
	Label   string
	Help    string
	Example string
	// When is "field=a,b": the form shows it only while another field has one of those values.
	When string

	// The rest follows from the struct.
	Type     reflect.Type
	Parent   reflect.Type // the struct that has it
	Required bool         // it is at the top of its rule, and its JSON tag has no omitempty or omitzero

	index []int
}

// Choice is one word of a field that takes only a few.
type Choice struct {
	Word    string
	Export  Export
	Preview Preview
}

func choice[T ~string](word T, export Export, preview Preview) Choice {
	return Choice{string(word), export, preview}
}

// Control is how a field is typed into a form.
type Control int

// The controls.
const (
	Line         Control = iota
	Verbatim             // a line in which spaces count
	ResourceName         // a line that names a resource; lint checks it, and it follows a rename
	Prose                // text over several lines
	Select               // one of Choices
	Checkbox
	Commas  // a list on one line
	Lines   // a list, an entry to a line
	Pairs   // a map, as rows of a name and a value; the example is "name: value"
	Filters // a map of Filter, as rows of a name, a test and a value
	Hidden
)

// Export states what becomes of a field that is set when its rule is written for Sentinel.
type Export struct {
	Way ExportWay
	Why string // for the user, if it is Noted or Refused
}

// ExportWay is zero where nothing is stated.
type ExportWay int

// The ways of export.
const (
	ExportWrites ExportWay = iota + 1
	ExportDrops
	ExportNotes
	ExportRefuses
)

var (
	// Written means that code in the package sentinel translates the field, and says where it cannot.
	Written = Export{Way: ExportWrites}
	// Dropped means that Sentinel loses nothing without the field.
	Dropped = Export{Way: ExportDrops}
)

// Noted means that the rule is exported without the field, and with this note.
func Noted(why string) Export { return Export{ExportNotes, why} }

// Refused means that a rule with the field is not exported, and this is the error.
func Refused(why string) Export { return Export{ExportRefuses, why} }

// Preview states what a field means to the forecast of an edit, which has only recorded counts.
type Preview struct {
	Way PreviewWay
	Why string // for the user, if it is Estimated or Unknowable
}

// PreviewWay is zero where nothing is stated.
type PreviewWay int

// The ways of preview.
const (
	PreviewIgnores PreviewWay = iota + 1
	PreviewModels
	PreviewEstimates
	PreviewCannotKnow
)

var (
	// Inert means that the field has no say in who is refused while all is well, so a change to it needs no forecast.
	Inert = Preview{Way: PreviewIgnores}
	// Modelled means that code in the package tuning takes the field into account.
	Modelled = Preview{Way: PreviewModels}
)

// Estimated means that the figures leave the field out, and carry this remark.
func Estimated(why string) Preview { return Preview{PreviewEstimates, why} }

// Unknowable means that a rule with the field gets no figures, but this reason.
func Unknowable(why string) Preview { return Preview{PreviewCannotKnow, why} }

func (f *Field) bind(owner reflect.Type) {
	f.Type = owner
	for name := range strings.SplitSeq(f.Path, ".") {
		s := schemaOf(f.Type)
		at, ok := s.byName[name]
		if !ok {
			panic(fmt.Sprintf("the spec of %s declares %s, which its struct lacks", owner, f.Path))
		}
		tagged := s.fields[at]
		f.Parent = f.Type
		f.Type = f.Type.FieldByIndex(tagged.index).Type
		f.Required = name == f.Path && !tagged.optional
		f.index = append(f.index, tagged.index...)
	}
}

// in returns the field's value in a rule, or in settings.
func (f *Field) in(owner any) reflect.Value {
	return reflect.Indirect(reflect.ValueOf(owner)).FieldByIndex(f.index)
}

// Words lists the field's choices.
func (f *Field) Words() []string {
	words := make([]string, len(f.Choices))
	for i, c := range f.Choices {
		words[i] = c.Word
	}
	return words
}

// IsInert reports whether no value of the field has a say in a forecast.
func (f *Field) IsInert() bool {
	for _, c := range f.Choices {
		if c.Preview != Inert {
			return false
		}
	}
	return len(f.Choices) > 0 || f.Preview == Inert
}

// A Use is a field that is set, with what is stated for its value.
type Use struct {
	Field   string // the top of its path: refusal for refusal.status
	Export  Export
	Preview Preview
}

// Uses lists the fields that are set in owner, which is a rule of the kind, or settings.
func (s *KindSpec) Uses(owner any) []Use {
	var uses []Use
	for _, f := range s.Fields {
		value := f.in(owner)
		if isEmpty(value) {
			continue
		}
		top, _, _ := strings.Cut(f.Path, ".")
		use := Use{top, f.Export, f.Preview}
		for _, c := range f.Choices {
			if c.Word == value.String() {
				use.Export, use.Preview = c.Export, c.Preview
			}
		}
		uses = append(uses, use)
	}
	return uses
}

// Default returns the value in force where the field is left out, as encoding/json would
// decode it, or nil if that is nothing or follows other fields.
func (s *KindSpec) Default(f *Field) any {
	var filled any = Settings{}.withDefaults()
	if empty := New(s.Kind); empty != nil {
		filled = empty.inForce(empty)
	}
	value := f.in(filled)
	return plainIf(!isEmpty(value), value)
}
