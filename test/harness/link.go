package harness

import (
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
)

// SlowLink passes TCP on to another address, and holds up what comes back by Delay.
type SlowLink struct {
	Addr  string
	Delay atomic.Int64 // in nanoseconds

	target    atomic.Pointer[string]
	failOvers atomic.Int64
	open      sync.Map // of net.Conn
}

// StartSlowLink starts a link with no delay to addr, which may be the path of a Unix socket.
func StartSlowLink(t T, addr string) *SlowLink {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, "listen", err)
	t.Cleanup(func() { listener.Close() })
	l := &SlowLink{Addr: listener.Addr().String()}
	l.FailOver(addr)
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go l.relay(near)
		}
	}()
	return l
}

// LinkToPostgreSQL starts a link to the socket of a test's database, and returns the URL that goes through it.
func LinkToPostgreSQL(t T, database string) (link *SlowLink, socket, linked string) {
	t.Helper()
	config, err := pgx.ParseConfig(database)
	must(t, "read the database URL", err)
	socket = fmt.Sprintf("%s/.s.PGSQL.%d", config.Host, config.Port)
	link = StartSlowLink(t, socket)
	return link, socket, fmt.Sprintf("postgres://%s@%s/%s?sslmode=disable", config.User, link.Addr, config.Database)
}

// FailOver sends new connections to addr. Those that are open stay so, but carry nothing more.
func (l *SlowLink) FailOver(addr string) {
	l.Redirect(addr)
	l.failOvers.Add(1)
}

// Redirect sends new connections to addr, as a changed DNS record does. Those that are open go on working.
func (l *SlowLink) Redirect(addr string) { l.target.Store(&addr) }

// Cut closes the connections that are open.
func (l *SlowLink) Cut() {
	for conn := range l.open.Range {
		conn.(net.Conn).Close()
	}
}

func (l *SlowLink) relay(near net.Conn) {
	l.open.Store(near, true)
	defer l.open.Delete(near)
	defer near.Close()
	failOvers := l.failOvers.Load()
	network, target := "tcp", l.target.Load()
	if strings.HasPrefix(*target, "/") {
		network = "unix"
	}
	far, err := net.Dial(network, *target)
	if err != nil {
		return
	}
	abandoned := func() bool { return l.failOvers.Load() != failOvers }
	hungUp := make(chan struct{})
	go func() {
		defer close(hungUp)
		pass(far, near, abandoned)
		far.Close()
		_, _ = io.Copy(io.Discard, near)
	}()
	pass(near, far, func() bool {
		time.Sleep(time.Duration(l.Delay.Load()))
		return abandoned()
	})
	if abandoned() {
		far.Close()
		<-hungUp
	}
}

// pass copies until either side ends, or until drop, which it asks after each read, says so.
func pass(to, from net.Conn, drop func() bool) {
	for buffer := make([]byte, 64<<10); ; {
		n, err := from.Read(buffer)
		if drop() {
			return
		}
		if _, writeErr := to.Write(buffer[:n]); err != nil || writeErr != nil {
			return
		}
	}
}
