package web

import (
	"maps"
	"net/url"
	"slices"

	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/ui"
)

// showing returns the values of a form for a record, which remembers them.
func showing(stored url.Values) url.Values {
	form := maps.Clone(stored)
	form.Set(ui.ShownField, stored.Encode())
	return form
}

// shownIn returns the values that a form began with.
func shownIn(form url.Values) url.Values {
	shown, _ := url.ParseQuery(form.Get(ui.ShownField)) // a field that does not parse counts as changed
	return shown
}

// overtaken checks whether saving typed would undo what someone has stored since the form was
// shown. If so, it returns the form to show again: what is stored, with this user's own edits on top.
func overtaken(typed, stored url.Values) (again ui.Form, is bool) {
	if !typed.Has(ui.ShownField) {
		return ui.Form{}, false
	}
	shown := shownIn(typed)
	again.Values = maps.Clone(typed)
	again.Set(ui.ShownField, stored.Encode())
	fields := slices.AppendSeq(slices.Collect(maps.Keys(shown)), maps.Keys(stored))
	slices.Sort(fields)
	for _, field := range slices.Compact(fields) {
		was, theirs, mine := shown.Get(field), stored.Get(field), typed.Get(field)
		about := rules.Problem{Field: field}
		switch {
		case theirs == was || theirs == mine:
		case mine == was:
			again.Set(field, theirs)
			again.Problems.Add(about.Saying("someone else has changed this, and the form now has their value"))
		default:
			again.Problems.Add(about.Saying("someone else has changed this to %q, and saving replaces that", theirs))
		}
	}
	if len(again.Problems) == 0 {
		return ui.Form{}, false
	}
	lead := rules.Problem{}.Saying("Nothing was saved, as this was changed after you opened the page. Check the form, and send it again.")
	again.Problems = slices.Insert(again.Problems, 0, lead)
	return again, true
}
