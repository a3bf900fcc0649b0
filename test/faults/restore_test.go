//go:build linux

package faults

import (
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store/pgtest"
	"github.com/sluice-gateway/sluice/test/harness"
)

// A site is a rig whose database can be replaced with a copy from a backup.
type site struct {
	*rig
	backup string           // a database that the backup has been loaded into
	kept   map[string]int64 // the changes that it has
}

func newSite(t *testing.T) *site { return &site{rig: newRig(t, pgtest.URL(t))} }

// backUp dumps the database as the manual says, and then lets it run ahead of the dump.
func (s *site) backUp() {
	s.check()
	s.kept, s.backup = s.ledger.acknowledged(), pgtest.URL(s.T)
	file := filepath.Join(s.TempDir(), "backup")
	s.run("pg_dump", "--format=custom", "--exclude-table-data=traffic_*", "--file", file, s.console.Database)
	s.run("pg_restore", "--exit-on-error", "--dbname", s.backup, file)
	s.startEditing()
	s.check()
}

func (s *site) run(program string, args ...string) {
	s.Helper()
	if out, err := exec.Command(pgtest.Program(s.T, program), args...).CombinedOutput(); err != nil {
		s.Fatalf("%s: %v\n%s", program, err, out)
	}
}

// restore gives the copy the database's name, which ends every connection to either.
func (s *site) restore() {
	name := func(url string) string {
		config, err := pgx.ParseConfig(url)
		s.must(err)
		return config.Database
	}
	live, backup := name(s.console.Database), name(s.backup)
	execute(s.T, strings.Replace(s.backup, "/"+backup+"?", "/postgres?", 1),
		"ALTER DATABASE "+live+" ALLOW_CONNECTIONS false",
		"DROP DATABASE "+live+" WITH (FORCE)",
		"ALTER DATABASE "+backup+" RENAME TO "+live,
		"CREATE DATABASE "+backup) // for the clean-up to drop
	s.ledger.Lock()
	defer s.ledger.Unlock()
	for change := range s.ledger.versions {
		if _, kept := s.kept[change]; !kept {
			s.ledger.versions[change] = lostVersion
		}
	}
}

// recovered waits for the audit to own up to the gap that the last restore left.
func (s *site) recovered() {
	s.Helper()
	s.until(func() error {
		page, err := ask[record.AuditPage](s.console, "/audit?limit=1&app="+app)
		if err != nil {
			return err
		}
		if last := page.Entries[0]; last.Action != record.Recover || !strings.Contains(last.Reason, "is lost") {
			return fmt.Errorf("the audit should end with a recovery, not %+v", last)
		}
		return nil
	})
}

func TestABackupIsRestoredUnderARunningConsole(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	unnoticed := func() {
		s.nacos.Freeze()
		s.console.Freeze()
		s.restore()
		s.requestsFlow(s.gateways...) // after this long, the console replaces its connections without an error
		s.console.Thaw()
		s.recovered()
	}
	s.suffer(
		fault{name: "restore", begin: s.backUp, meanwhile: s.restore, end: s.recovered},
		fault{name: "restore that breaks no link, without Nacos", begin: s.backUp, meanwhile: unnoticed, end: s.nacos.Thaw},
	)
}

func TestABackupIsRestoredWhileNacosIsBehind(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.suffer(fault{
		name: "restore, with the newest release found last",
		begin: func() {
			s.backUp()
			s.console.Args = slices.DeleteFunc(s.console.Args, func(arg string) bool { return arg == "--nacos" || arg == s.nacos.Addr })
			s.console.Restart()
			s.startEditing()
			s.finishEditing()
			s.waitApplied()
			s.console.Args = append(s.console.Args, "--nacos", s.nacos.Addr)
		},
		meanwhile: func() {
			s.apart(func() {
				s.restore()
				s.console.Restart()
				s.recovered()
			})
		},
		end: func() {},
	})
}

func TestAChangeComesBeforeTheRecovery(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.suffer(fault{
		name:  "restore, and a change before anything is heard",
		begin: s.backUp,
		meanwhile: func() {
			s.apart(func() {
				s.restore()
				s.rewound.Store(true)
				hasty := harness.StartConsoleOn(t, s.console.Database)
				if !s.edit(hasty) {
					t.Error("the change was refused")
				}
				hasty.Stop()
				s.console.Restart()
			})
		},
		end: s.recovered,
	})
}

func (s *site) waitApplied() {
	var live ruleFile
	s.console.API(http.MethodGet, "/apps/"+app+"/rules", nil, &live)
	s.console.WaitApplied(app, int(live.Version), 2)
}

// apart stops the console, and keeps the gateways that know it from calling while do runs.
func (s *site) apart(do func()) {
	s.console.Stop()
	for _, g := range []*gateway{s.both, s.viaConsole} {
		g.serving.Lock()
		defer g.serving.Unlock()
		g.Freeze()
		defer g.Thaw()
	}
	do()
}
