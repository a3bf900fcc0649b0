package gateway

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

// A Front's gRPC costs half as much on a server of its own as on net/http. So each
// HTTP/2 connection is read as far as its first request, and lent to the server that fits.

const (
	// maxOpening bounds what a client may send before it has acknowledged the settings and made a request.
	maxOpening = 1 << 20
	// firstRequestWait is short, as the client's own settings and pings go unanswered meanwhile.
	firstRequestWait = time.Second

	// HTTP/2's own figures.
	h2FrameHeader = 9
	h2FrameSize   = 16 << 10
	h2TableSize   = 4 << 10
)

// readOpening returns all that the server that takes the connection over is to read, the opening included.
func (c *clientConn) readOpening(source io.Reader) (all io.Reader, isGRPC bool, err error) {
	var seen bytes.Buffer
	in := io.TeeReader(io.LimitReader(source, maxOpening), &seen)
	framer := http2.NewFramer(c.transport, in)
	framer.SetMaxReadFrameSize(h2FrameSize)
	framer.ReadMetaHeaders = hpack.NewDecoder(h2TableSize, nil)
	framer.MaxHeaderListSize = 2 * MaxHeaderBytes
	if _, err := io.CopyN(io.Discard, in, int64(len(h2Preface))); err != nil {
		return nil, false, err
	}
	// gRPC's libraries make no request until they have had settings.
	if err := framer.WriteSettings(); err != nil {
		return nil, false, err
	}
	for acknowledged, requested := false, false; !acknowledged || !requested; {
		frame, err := framer.ReadFrame()
		if acknowledged && errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
		if err != nil {
			return nil, false, err
		}
		switch frame := frame.(type) {
		case *http2.SettingsFrame:
			if frame.IsAck() && !acknowledged {
				acknowledged = true
				seen.Truncate(seen.Len() - h2FrameHeader) // the next server did not ask for it
				c.sock.until = clock() + firstRequestWait
			}
		case *http2.MetaHeadersFrame:
			if !requested {
				requested = true
				isGRPC = isGRPCPath(frame.PseudoValue("path")) && slices.ContainsFunc(frame.Fields, func(f hpack.HeaderField) bool {
					return f.Name == "content-type" && isGRPCType(f.Value)
				})
			}
		}
	}
	return io.MultiReader(&seen, source), isGRPC, nil
}

// isGRPCType is false for gRPC-Web, which is ordinary HTTP.
func isGRPCType(contentType string) bool {
	rest, ok := strings.CutPrefix(contentType, "application/grpc")
	return ok && (rest == "" || rest[0] == '+' || rest[0] == ';')
}

// isGRPCPath tells /service/method from a Front's own paths, to which a proxy may pass on any Content-Type.
func isGRPCPath(target string) bool {
	path, _, _ := strings.Cut(target, "?")
	return strings.Count(path, "/") == 2
}

// lendToGRPC returns when the Front is done with the connection.
func (c *clientConn) lendToGRPC(in io.Reader) {
	closed := make(chan struct{})
	lent := &grpcConn{Conn: c.transport, in: in, markClosed: sync.OnceFunc(func() { close(closed) })}
	select {
	case c.grpcConns.conns <- lent:
		<-closed
	case <-c.grpcConns.open.Done():
	}
}

// grpcConn is a client's connection, decrypted, as a gRPC server sees it.
type grpcConn struct {
	net.Conn
	in         io.Reader
	markClosed func()
}

func (c *grpcConn) Read(p []byte) (int, error) { return c.in.Read(p) }

// SetDeadline leaves timeouts to the socket. gRPC sets one only for the opening, which has been read.
func (c *grpcConn) SetDeadline(time.Time) error { return nil }

func (c *grpcConn) Close() error {
	c.markClosed()
	return nil
}
