package gateway

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// errWouldBlock is temporary, which lets a TLS connection read on after it.
var errWouldBlock error = syscall.EAGAIN

// errInterrupted is temporary for the same reason.
var errInterrupted error = syscall.EINTR

// lastLook is how long a read that is overdue still waits: it may be this process that was slow, with the data waiting.
const lastLook = time.Millisecond

// socket is a TCP connection whose timeouts are plain fields. The runtime's
// timer is moved only when it would fire too late, so a busy connection pays
// for it a few times a second rather than several times a request.
//
// One goroutine may read while another writes.
type socket struct {
	net.Conn
	raw syscall.RawConn

	readPatience  time.Duration // longest silence, in both directions, that a read waits out
	writePatience time.Duration // longest that a write waits for room
	until         time.Duration // when reads time out regardless
	watch         func() error  // asked now and then whether a read should give up
	watchedSince  time.Duration // the longer ago, the less often watch is asked
	mode          readMode
	emptied       bool        // the last read took all that had arrived
	closing       bool        // the close follows at once, and can share a packet with what is written
	sending       atomic.Bool // an upload waits for its client, so silence is no fault
	interrupted   atomic.Bool
	wroteAt       atomic.Int64
	onClose       func()

	alarm   time.Duration // when the runtime's read timer fires
	in, out transfer
	closed  bool // what probe found

	// Bound once: a method value made for each call would allocate.
	tryRead, tryWrite func(fd uintptr) bool
	readOnce, probe   func(fd uintptr)
}

type readMode uint8

// In all but the first, a read that finds nothing fails with errWouldBlock.
const (
	waitForData readMode = iota
	takeArrived
	takeNothing // so that only what a layer above has buffered is read
)

// transfer carries one system call's argument and results through a RawConn.
type transfer struct {
	buf []byte
	n   int
	err error
}

// newSocket closes conn if it fails.
func newSocket(conn net.Conn) (*socket, error) {
	sys, ok := conn.(syscall.Conn)
	if !ok {
		return nil, errors.Join(errors.New("the gateway needs a plain TCP listener"), conn.Close())
	}
	raw, err := sys.SyscallConn()
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	s := &socket{Conn: conn, raw: raw, readPatience: never, writePatience: never, until: never}
	s.tryRead = func(fd uintptr) bool {
		s.in.n, s.in.err = receive(fd, s.in.buf)
		s.emptied = s.in.n < len(s.in.buf)
		return s.in.err == nil || !errors.Is(s.in.err, errWouldBlock)
	}
	s.readOnce = func(fd uintptr) { s.tryRead(fd) }
	s.tryWrite = func(fd uintptr) bool {
		s.out.n, s.out.err = send(fd, s.out.buf, s.closing)
		return true
	}
	s.probe = func(fd uintptr) { s.closed = !quiet(fd) }
	return s, nil
}

func dialSocket(ctx context.Context, address string) (*socket, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return newSocket(conn)
}

func (s *socket) Close() error {
	err := s.Conn.Close()
	if s.onClose != nil {
		s.onClose()
	}
	return err
}

func (s *socket) Read(p []byte) (int, error) {
	var err error
	s.in.buf = p
	switch s.mode {
	case waitForData:
		err = s.await(s.tryRead)
	case takeArrived:
		err = s.raw.Control(s.readOnce)
	case takeNothing:
		err = errWouldBlock
	}
	s.in.buf = nil
	switch {
	case err != nil:
		return 0, err
	case s.in.err != nil:
		return 0, s.in.err
	case s.in.n == 0 && len(p) > 0:
		return 0, io.EOF
	}
	return s.in.n, nil
}

// await calls try, and again whenever there may be more to read, until it returns true.
func (s *socket) await(try func(fd uintptr) bool) error {
	began := clock()
	now := began
	watchAt := began + watchGap(began-s.watchedSince)
	overdue := false
	for {
		wake := s.readDeadline(began)
		switch {
		case wake > now:
			overdue = false
		case overdue || wake <= began:
			return os.ErrDeadlineExceeded
		default:
			overdue = true
			wake = now + lastLook
		}
		if s.watch != nil {
			wake = min(wake, watchAt)
		}
		if s.alarm <= now || s.alarm > wake {
			s.alarm = wake
			if err := s.SetReadDeadline(epoch.Add(wake)); err != nil {
				return err
			}
		}
		if s.interrupted.Load() { // checked after the deadline is set, which may have undone interrupt's
			return errInterrupted
		}
		err := s.raw.Read(try)
		if err == nil || !errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
		s.alarm = 0
		now = clock()
		if s.watch != nil && now >= watchAt {
			if err := s.watch(); err != nil {
				return err
			}
			watchAt = now + watchGap(now-s.watchedSince)
		}
	}
}

// readDeadline is when a wait that began then times out. Each write moves it on.
func (s *socket) readDeadline(began time.Duration) time.Duration {
	silentSince := max(began, time.Duration(s.wroteAt.Load()))
	if s.sending.Load() {
		return never
	}
	return min(s.until, silentSince+s.readPatience)
}

func (s *socket) Write(p []byte) (int, error) {
	s.out.buf = p
	err := s.raw.Write(s.tryWrite)
	s.out.buf = nil
	s.noteWrite()
	switch {
	case err != nil:
		return 0, err
	case s.out.err == nil && s.out.n == len(p):
		return len(p), nil
	case s.out.err == nil:
		return s.writeSlowly(p, s.out.n)
	case errors.Is(s.out.err, errWouldBlock):
		return s.writeSlowly(p, 0)
	}
	return 0, s.out.err
}

// writeSlowly finishes a write that filled the kernel's buffer, for as long as the peer keeps reading.
// It tries again now and then, as the kernel says that there is room only once there is a lot.
func (s *socket) writeSlowly(p []byte, done int) (int, error) {
	movedAt := clock()
	for {
		still := clock() - movedAt
		if err := s.SetWriteDeadline(time.Now().Add(watchGap(still))); err != nil {
			return done, err
		}
		n, err := s.Conn.Write(p[done:])
		if n > 0 {
			done += n
			movedAt = clock()
			s.noteWrite()
		}
		switch {
		case err == nil:
			return done, s.SetWriteDeadline(time.Time{})
		case !errors.Is(err, os.ErrDeadlineExceeded), n == 0 && still >= s.writePatience:
			return done, err
		}
	}
}

// noteWrite restarts the patience of a read that another goroutine is waiting in.
func (s *socket) noteWrite() { s.wroteAt.Store(int64(clock())) }

// interrupt makes reads that would wait fail, until resume.
func (s *socket) interrupt() {
	s.interrupted.Store(true)
	s.nudge()
}

// nudge makes a wait try once more.
func (s *socket) nudge() { _ = s.SetReadDeadline(epoch) } // fails only if closed, which ends the wait

func (s *socket) resume() { s.interrupted.Store(false) }

// disturbed reports whether a connection that should be silent has been closed or written to.
func (s *socket) disturbed() bool {
	err := s.raw.Control(s.probe)
	return err != nil || s.closed
}

// hungUp reports whether the peer has closed its side, even behind unread data.
func (s *socket) hungUp() (gone bool) {
	err := s.raw.Control(func(fd uintptr) {
		n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: pollHangUp}}, 0) // after an error, the next call will tell
		gone = n > 0
	})
	return gone || err != nil
}

// closeWrite tells the peer that nothing more will be sent on a TCP or TLS connection.
func closeWrite(conn net.Conn) {
	if s, ok := conn.(*socket); ok {
		conn = s.Conn
	}
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite() // a broken connection shows at the next read
	}
}

// resetOnClose keeps the peer from taking the close for a proper end.
func (s *socket) resetOnClose() {
	if tcp, ok := s.Conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0) // fails only if closed already
	}
}
