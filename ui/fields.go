package ui

import "github.com/sluice-gateway/sluice/internal/rules"

// Field is one field of a rule's form, as the table of kinds states it.
type Field struct{ *rules.Field }

// A section of a form is open if it has no title, or holds anything.
type section struct {
	title  string
	fields []Field
}

func sectionsOf(kind rules.Kind) (sections []section) {
	spec := kind.Spec()
	if spec == nil {
		return nil
	}
	for _, stated := range spec.Form {
		s := section{title: stated.Title}
		for _, f := range stated.Fields {
			s.fields = append(s.fields, Field{spec.Field(f.Path)})
		}
		sections = append(sections, s)
	}
	return sections
}

// RuleFields lists every field of a kind of rule.
func RuleFields(kind rules.Kind) (all []Field) {
	for _, s := range sectionsOf(kind) {
		all = append(all, s.fields...)
	}
	return all
}

// isWide reports whether the field takes a whole row of the form.
func (f Field) isWide() bool {
	switch f.Control {
	case rules.Line, rules.Verbatim, rules.ResourceName, rules.Select:
		return f.Path == "name"
	default:
		return true
	}
}

// isDefault reports whether word is the choice that holds when the field is left out.
func (f Field) isDefault(word string) bool {
	return len(f.Choices) > 0 && !f.Required && word == f.Choices[0].Word
}
