package gateway

import (
	"bufio"
	"errors"
	"io"
	"net/http/httputil"
	"sync"
	"sync/atomic"

	"github.com/valyala/fasthttp"
)

var largeReaders = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, largeBuffer) }}

// h1Reader buffers an HTTP/1 connection. fasthttp parses only a header that fits
// the buffer, so a large buffer is stacked on the small one when needed.
type h1Reader struct {
	*bufio.Reader
	small   *bufio.Reader
	guessed bool // the large buffer counts in guesses
}

// guesses counts the large buffers that were taken in case a long request comes.
// maxGuesses keeps requests that wait in a queue from having one each.
var guesses atomic.Int32

const maxGuesses = 128

func newH1Reader(src io.Reader) h1Reader {
	small := bufio.NewReaderSize(src, smallBuffer)
	return h1Reader{Reader: small, small: small}
}

func (r *h1Reader) reset(src io.Reader) {
	r.dropLarge()
	r.Reset(src)
}

func (r *h1Reader) parse(read func(*bufio.Reader) error) error {
	err := read(r.Reader)
	if err != nil && r.Reader == r.small && tooLarge(err) {
		r.grow()
		err = read(r.Reader)
	}
	return err
}

func (r *h1Reader) grow() {
	if r.Reader == r.small {
		r.Reader = largeReaders.Get().(*bufio.Reader)
		r.Reset(r.small)
	}
}

// expectMuch lets the next read take a long request whole, which saves two system calls.
func (r *h1Reader) expectMuch() {
	if r.Reader == r.small && guesses.Load() < maxGuesses {
		guesses.Add(1)
		r.guessed = true
		r.grow()
	}
}

func tooLarge(err error) bool { return errors.As(err, new(*fasthttp.ErrSmallBuffer)) }

// peek returns nil if there is something to read, and never waits.
func (r *h1Reader) peek(sock *socket, mode readMode) error {
	sock.mode = mode
	_, err := r.Peek(1)
	sock.mode = waitForData
	return err
}

func (r *h1Reader) buffered() []byte {
	data, _ := r.Peek(r.Buffered()) // cannot fail for what is there
	return data
}

// shrink gives back the large buffer once it is empty.
func (r *h1Reader) shrink() {
	if r.Buffered() == 0 {
		r.dropLarge()
	}
}

func (r *h1Reader) dropLarge() {
	if r.Reader == r.small {
		return
	}
	r.Reset(nil)
	largeReaders.Put(r.Reader)
	r.Reader = r.small
	if r.guessed {
		r.guessed = false
		guesses.Add(-1)
	}
}

// h1Body reads the body of an HTTP/1 message.
type h1Body struct {
	in      *h1Reader
	sock    *socket
	left    int64     // unknownLength: until the last chunk, or until the connection closes
	chunks  io.Reader // nil unless chunked
	arrived int       // with the header
	tail    fields
	ended   atomic.Bool
}

func (b *h1Body) open(in *h1Reader, sock *socket, length int64, chunked bool) body {
	*b = h1Body{in: in, sock: sock, left: length, arrived: in.Buffered()}
	if chunked {
		if b.arrived >= bulky { // read many chunks at a time
			in.grow()
		}
		b.chunks = httputil.NewChunkedReader(in.Reader)
	}
	return b
}

func (b *h1Body) Read(p []byte) (n int, err error) {
	switch {
	case b.ended.Load():
		return 0, io.EOF
	case b.chunks != nil:
		n, err = b.chunks.Read(p)
		if errors.Is(err, io.EOF) {
			err = b.readTrailers()
		}
	case b.left == unknownLength:
		n, err = b.in.Read(p)
	default:
		n, err = b.readCounted(p[:min(int64(len(p)), b.left)])
	}
	if err != nil && errors.Is(err, io.EOF) {
		b.ended.Store(true)
	}
	return n, err
}

func (b *h1Body) readCounted(p []byte) (int, error) {
	n, err := b.in.Read(p)
	// Whatever else has arrived goes out in the same write.
	b.sock.mode = takeArrived
	for err == nil && n < len(p) {
		var more int
		more, err = b.in.Read(p[n:])
		n += more
	}
	b.sock.mode = waitForData
	b.left -= int64(n)
	switch {
	case b.left == 0:
		return n, io.EOF
	case errors.Is(err, errWouldBlock):
		return n, nil
	case errors.Is(err, io.EOF):
		return n, io.ErrUnexpectedEOF
	}
	return n, err
}

// isBuffered reports whether all the rest of a body of known length has been read from the connection.
func (b *h1Body) isBuffered() bool { return b.left > 0 && b.left <= int64(b.in.Buffered()) }

// lend reads such a body without a copy. The bytes are good until the connection is next read, which is for another message.
func (b *h1Body) lend() []byte {
	rest := b.in.buffered()[:b.left]
	_, _ = b.in.Discard(len(rest)) // cannot fail for what is there
	b.left = 0
	b.ended.Store(true)
	return rest
}

// readTrailers returns io.EOF if the message ended well.
func (b *h1Body) readTrailers() error {
	next, _ := b.in.Peek(len("\r\n")) // an error shows again below
	if string(next) == "\r\n" {       // none, as is usual
		_, _ = b.in.Discard(len(next)) // cannot fail after Peek
		return io.EOF
	}
	var h fasthttp.ResponseHeader
	if err := b.in.parse(h.ReadTrailer); err != nil {
		return errors.New("the trailers are cut short or malformed") // fasthttp's error may be io.EOF, or quote them
	}
	for name := range h.Trailers() {
		for _, value := range h.PeekAllTrailer(string(name)) {
			b.tail = append(b.tail, field{string(name), string(value)})
		}
	}
	return io.EOF
}

func (b *h1Body) waiting() int     { return b.arrived }
func (b *h1Body) trailers() fields { return b.tail }
