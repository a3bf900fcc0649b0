//go:build !linux

package gateway

import (
	"errors"

	"golang.org/x/sys/unix"
)

const pollHangUp = unix.POLLHUP

func receive(fd uintptr, p []byte) (int, error) { return unix.Read(int(fd), p) }

func send(fd uintptr, p []byte, _ bool) (int, error) { return unix.Write(int(fd), p) }

func quiet(fd uintptr) bool {
	_, _, err := unix.Recvfrom(int(fd), make([]byte, 1), unix.MSG_PEEK)
	return errors.Is(err, unix.EAGAIN)
}

func deferAccepts(uintptr, bool) bool { return false }
