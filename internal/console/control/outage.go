package control

import (
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/fault"
)

// Outage says what is wrong with the database, if that is why a call failed with err. ready is as Service.Ready.
func Outage(err error, ready func() error) error {
	silent := func() bool {
		why := ready()
		return why != nil && !store.Unwritable(why)
	}
	switch {
	case store.Unwritable(err):
		return fault.New(fault.Unavailable,
			"PostgreSQL cannot store changes: its disk is full or failing, or it is read-only; instances keep enforcing their last release")
	case store.Unreachable(err) || silent():
		return fault.New(fault.Unavailable, "PostgreSQL does not answer; instances keep enforcing their last release")
	}
	return nil
}
