package control_test

import (
	"errors"
	"fmt"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// These call the service as the review page and sluice apply do.

func reasonsIn(err error) (reasons []string) {
	if conflict, ok := errors.AsType[*control.ConflictError](err); ok {
		for _, release := range conflict.By {
			reasons = append(reasons, release.Reason)
		}
	}
	return reasons
}

// preview returns a form's diff, and the reasons that the notice of a conflict gives.
func (w *world) preview(actor record.Actor, f *form) (outcome record.Outcome, told []string, err error) {
	outcome, err = w.console.Preview(w.Context(), actor, f.Edit)
	if conflict, ok := errors.AsType[*control.ConflictError](err); ok {
		told, f.Seen = reasonsIn(err), conflict.Live
		outcome, err = w.console.Preview(w.Context(), actor, f.Edit)
	}
	return outcome, told, err
}

// press presses Publish, or Add to the plan. Unless done, the form must be reviewed again.
func (w *world) press(actor record.Actor, f *form, toPlan bool) (outcome record.Outcome, done bool, err error) {
	edit := f.Edit
	edit.Shown = f.shown.Digest
	if toPlan {
		outcome, err = w.addToNewPlan(actor, edit)
	} else {
		outcome, err = w.console.Publish(w.Context(), actor, edit)
	}
	if _, conflict := errors.AsType[*control.ConflictError](err); conflict || errors.Is(err, control.ErrNotAsShown) {
		return outcome, false, nil
	}
	return outcome, true, err
}

func (w *world) addToNewPlan(actor record.Actor, edit control.Edit) (record.Outcome, error) {
	heading := record.Heading{Name: fmt.Sprint(w.app, " ", w.fresh()), Reason: edit.Reason}
	plan, err := w.console.CreatePlan(w.Context(), actor, record.Draft{Heading: heading})
	w.must(err)
	plan, err = w.console.AddToPlan(w.Context(), actor, plan.ID, edit)
	return record.Outcome{Plan: &plan}, err
}

// applyFile returns the reasons of the changes that the apply stopped at, if it did.
func (w *world) applyFile(file *rules.Set, reason string, overwrite bool) (outcome record.Outcome, told []string, err error) {
	outcome, err = w.console.Publish(w.Context(), person(0), control.Edit{
		App: w.app, Base: control.Live, Reason: reason, Change: control.ReplaceAll(file),
		KeepTemporary: true, Apply: control.Apply{FromFile: true, Overwrite: overwrite},
	})
	return outcome, reasonsIn(err), err
}
