package store

import (
	"bytes"
	"encoding/json"
	"os"
	"reflect"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
)

// full returns a value with something in every field, and something else in each number and string.
func full[T any]() (value T) {
	n := 0
	var fill func(v reflect.Value, name string)
	fill = func(v reflect.Value, name string) {
		n++
		switch {
		case v.Type() == reflect.TypeFor[time.Time]():
			v.Set(reflect.ValueOf(time.Unix(int64(n), 0).UTC()))
		case v.Kind() == reflect.Struct:
			for field, inner := range v.Fields() {
				fill(inner, field.Name)
			}
		case v.Kind() == reflect.Pointer:
			v.Set(reflect.New(v.Type().Elem()))
			fill(v.Elem(), name)
		case v.Kind() == reflect.Slice:
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
			fill(v.Index(0), name)
		case v.Kind() == reflect.String:
			v.SetString(name)
		case v.Kind() == reflect.Bool:
			v.SetBool(true)
		case v.CanInt():
			v.SetInt(int64(n) * int64(time.Second))
		case v.CanFloat():
			v.SetFloat(float64(n))
		}
	}
	fill(reflect.ValueOf(&value).Elem(), "")
	return value
}

func comesBack[Stored interface{ restore() Record }, Record any](t *testing.T, want Record, store func(Record) Stored) {
	t.Helper()
	column, err := json.Marshal(store(want))
	if err != nil {
		t.Fatal(err)
	}
	var got Record
	err = restoring[Stored](&got).ScanBytes(column)
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("a field of %T is not stored (%v):\n got %+v\nwant %+v", want, err, got, want)
	}
}

// A new field of a record must be added to its stored form, or be cleared here with those that are kept elsewhere or not at all.
func TestEveryFieldIsStored(t *testing.T) {
	plan := full[record.Plan]()
	step := &plan.Steps[0]
	step.Changes, step.Diff, step.Problems, step.Undone = nil, nil, nil, false
	step.Warnings, step.Sides = nil, nil
	plan.Tiers = nil
	comesBack(t, plan, storePlan)

	alert := full[record.Alert]()
	alert.ID, alert.Revision, alert.NamedIn, alert.Channels, alert.Silence, alert.Problem = 0, 0, 0, nil, nil, nil
	comesBack(t, alert, storeAlert)

	comesBack(t, full[IncidentState](), storeIncidentState)
	comesBack(t, full[record.Event](), storeEvent)
	comesBack(t, full[record.Remark](), storeRemark)
}

// The file has a value of each stored form as databases hold it. Fields may be added to the forms, but none renamed or dropped.
func TestWhatWasStoredIsReadWhole(t *testing.T) {
	file, err := os.ReadFile("testdata/stored.json")
	if err != nil {
		t.Fatal(err)
	}
	var forms struct {
		Plan     storedPlan
		Alert    storedAlert
		Silence  storedSilence
		Incident storedIncidentState
		Event    storedEvent
	}
	decoder := json.NewDecoder(bytes.NewReader(file))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&forms); err != nil {
		t.Errorf("this takes a migration: %v", err)
	}
}
