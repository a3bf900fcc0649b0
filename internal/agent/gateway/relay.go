package gateway

import (
	"errors"
	"io"
	"strconv"
	"sync"
)

const (
	// Most messages fit a small buffer. A large one is borrowed only while a
	// message fills it, so that waiting requests and quiet streams stay cheap.
	smallBuffer = 4 << 10
	largeBuffer = MaxHeaderBytes + smallBuffer
	// bulky is the size of a piece that suggests a long body behind it.
	bulky = smallBuffer / 2
	// longestSharedHead leaves a piece of the body half of a small buffer, when the two share a write.
	longestSharedHead = smallBuffer / 2
)

var (
	smallBuffers = sync.Pool{New: func() any { return new([smallBuffer]byte) }}
	largeBuffers = sync.Pool{New: func() any { return new([largeBuffer]byte) }}
)

// sourceError marks a relay that failed in reading, as opposed to writing.
type sourceError struct{ error }

func (e sourceError) Unwrap() error { return e.error }

// A chunk's size is written, once known, into a gap of fixed width before its data.
const chunkGap = "00000\r\n"

// relay writes head and then src to dst, each piece as soon as it arrives and
// in as few writes as that allows. It works in the spare room of head, which
// is at least smallBuffer long. length is only a hint.
func relay(dst io.Writer, head []byte, src body, length int64, chunked bool) error {
	if len(head) > 0 && (src == nil || src.waiting() == 0 || len(head) > longestSharedHead) {
		if _, err := dst.Write(head); err != nil {
			return err
		}
		head = head[:0]
	}
	if src == nil {
		return nil
	}
	expected := max(length, 2*int64(src.waiting())) // as much again may have come since the header
	busy := expected > int64(cap(head)-len(head))
	for {
		buf := head
		var large *[largeBuffer]byte
		if busy {
			large = largeBuffers.Get().(*[largeBuffer]byte)
			buf = large[:0]
			buf = append(buf, head...)
		}
		buf, n, readErr := appendPiece(buf, src, chunked)
		var writeErr error
		if len(buf) > 0 {
			_, writeErr = dst.Write(buf)
		}
		if large != nil {
			largeBuffers.Put(large)
		}
		switch {
		case writeErr != nil:
			return writeErr
		case errors.Is(readErr, io.EOF):
			return nil
		case readErr != nil:
			return sourceError{readErr}
		}
		head = head[:0]
		busy = n >= bulky
	}
}

// appendPiece reads once from src into the spare room of buf.
func appendPiece(buf []byte, src body, chunked bool) ([]byte, int, error) {
	if !chunked {
		n, err := src.Read(buf[len(buf):cap(buf)])
		return buf[:len(buf)+n], n, err
	}
	start := len(buf) + len(chunkGap)
	n, err := src.Read(buf[start : cap(buf)-len("\r\n0\r\n\r\n")])
	if n > 0 {
		var digits [8]byte
		size := strconv.AppendInt(digits[:0], int64(n), 16)
		buf = append(buf, chunkGap...)[:start+n]
		copy(buf[start-len("\r\n")-len(size):], size)
		buf = append(buf, "\r\n"...)
	}
	if errors.Is(err, io.EOF) {
		buf = append(buf, "0\r\n"...)
		buf = src.trailers().appendTo(buf)
		buf = append(buf, "\r\n"...)
	}
	return buf, n, err
}
