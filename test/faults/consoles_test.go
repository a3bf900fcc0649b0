//go:build linux

package faults

import (
	"context"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/sluice-gateway/sluice/internal/console/store/pgtest"
	"github.com/sluice-gateway/sluice/test/harness"
)

// addConsole starts a second console, with a gateway and an editor of its own.
func (r *rig) addConsole() (*harness.Console, *gateway) {
	other := r.startConsole(r.console.Database)
	r.addEditor(other)
	return other, r.addGateway("via the other console", other, "--nacos", r.nacos.Addr, "--nacos-group", "EMPTY")
}

func TestTwoConsolesPublishAtOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t, pgtest.URL(t))
	other, _ := r.addConsole()
	race := func() {
		var editors sync.WaitGroup
		for _, console := range []*harness.Console{r.console, other, r.console, other} {
			editors.Go(func() {
				for range 8 {
					if !r.edit(console) {
						t.Error("a change to a rule of its own was refused")
					}
				}
			})
		}
		editors.Wait()
	}
	r.suffer(
		fault{name: "a race", begin: func() {}, meanwhile: race, end: func() {}},
		killed(other, func() { r.releasesReach(r.both, r.viaConsole, r.viaNacos) }),
	)
}

func TestAConsoleFreezesInTheMiddleOfAChange(t *testing.T) {
	t.Parallel()
	r := newRig(t, pgtest.URL(t))
	other, _ := r.addConsole()
	f := frozen(other, func() { r.releasesReach(r.both, r.viaConsole, r.viaNacos) })
	f.begin = func() {
		// The other console locks the app and then waits for the audit, which we hold until it is frozen.
		r.finishEditing()
		conn, err := pgx.Connect(t.Context(), r.console.Database)
		r.must(err)
		defer conn.Close(context.Background())
		_, err = conn.Exec(t.Context(), `BEGIN; LOCK audit IN SHARE MODE`)
		r.must(err)
		r.editors[1].wanted.Store(true)
		other.WaitUntil("its change waits", func() (waits bool) {
			r.must(conn.QueryRow(t.Context(), `
				SELECT EXISTS (SELECT FROM pg_locks l JOIN pg_database d ON d.oid = l.database
					WHERE datname = current_database() AND relation = 'audit'::regclass AND NOT granted)`).Scan(&waits))
			return waits
		})
		other.Freeze()
		r.editors[0].wanted.Store(true)
	}
	r.suffer(f)
}
