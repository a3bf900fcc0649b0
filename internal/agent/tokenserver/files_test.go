package tokenserver

import (
	"syscall"
	"testing"
)

func TestTheDefaultConnectionsLeaveFilesOver(t *testing.T) {
	var before syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &before); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 1024, Max: before.Max}); err != nil {
		t.Fatal(err)
	}
	s := New(Options{})
	if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &before); err != nil {
		t.Fatal(err)
	}
	taken := 0
	for s.connections.TryAcquire(1) {
		taken++
	}
	if taken != 896 {
		t.Errorf("it takes %d connections with 1,024 files, want 896", taken)
	}
}
