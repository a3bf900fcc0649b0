// Package openfiles says how many connections a server may take, so that traffic leaves the process the files of its own.
package openfiles

import "syscall"

const (
	// ownFiles are for all that is not traffic: the rule file, the data folder, and the connections to the console and Redis.
	ownFiles = 128
	// usualFileLimit stands in if the system does not tell its own.
	usualFileLimit = 1024
	// mostFiles is all that is used of a higher limit, so that memory is bounded too.
	mostFiles = 1 << 17
)

// ForTraffic is how many open files the process can give to connections. Under a very low limit it is negative.
func ForTraffic() int {
	limit := syscall.Rlimit{Cur: usualFileLimit}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // the usual limit stands in
	return int(min(limit.Cur, mostFiles)) - ownFiles
}
