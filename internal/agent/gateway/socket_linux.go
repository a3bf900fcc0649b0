package gateway

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

const pollHangUp = unix.POLLRDHUP

// These sockets never block, so their calls need not pass through the
// scheduler; and recvfrom and sendto skip the file layer that read and write cross.

func receive(fd uintptr, p []byte) (int, error) { return socketCall(unix.SYS_RECVFROM, fd, p, 0) }

func send(fd uintptr, p []byte, more bool) (int, error) {
	if more {
		return socketCall(unix.SYS_SENDTO, fd, p, unix.MSG_NOSIGNAL|unix.MSG_MORE)
	}
	return socketCall(unix.SYS_SENDTO, fd, p, unix.MSG_NOSIGNAL)
}

func quiet(fd uintptr) bool {
	var b [1]byte
	_, _, errno := unix.RawSyscall6(unix.SYS_RECVFROM, fd, uintptr(unsafe.Pointer(&b)), 1, unix.MSG_PEEK, 0, 0)
	return errno == unix.EAGAIN
}

func socketCall(call, fd uintptr, p []byte, flags uintptr) (int, error) {
	n, _, errno := unix.RawSyscall6(call, fd, uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)), flags, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}

// deferAccepts reports whether it could.
func deferAccepts(fd uintptr, on bool) bool {
	seconds := 0
	if on {
		seconds = 1
	}
	return unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_DEFER_ACCEPT, seconds) == nil
}
