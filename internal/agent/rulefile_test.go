package agent

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// It is not parallel, as it leaves the whole process without files for a moment.
func TestARuleFileEditedInAShortageOfFilesIsReadAfterIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "rules.yaml")
	must(t, os.WriteFile(path, []byte("{}"), 0o600))
	must(t, os.WriteFile(path+".new", []byte("limits: [{name: cap, desc: d, resource: pay, threshold: 1}]"), 0o600))
	a := start(t, Config{RuleFile: path})

	var usual syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &usual))
	restore := func() { must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &usual)) }
	defer restore()
	must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 0, Max: usual.Max}))
	must(t, os.Rename(path+".new", path))
	eventually(t, "the read to fail", func() bool { return strings.Contains(a.Status().Error, "too many open files") })
	restore()
	eventually(t, "the edit", func() bool { return len(a.Rules().Limits) == 1 && a.Status().Error == "" })
}
