package request

import (
	"errors"
	"io"
	"net/http"
	"os"
	"sync/atomic"
	"time"
)

// The bounds on bodies that are read for a rule.
const (
	MaxBody    = 1 << 20 // as nginx's default
	BodyWithin = 10 * time.Second
	// ShadowWait allows for a body that follows its header by a round trip, and is all that a rule in shadow may hold a request up.
	ShadowWait = 250 * time.Millisecond

	// heldMemory is for all the bodies in the process. Small ones have a reserve, so that large ones cannot lock out logins.
	heldMemory   = 128 << 20
	smallReserve = 64 << 20
	smallBody    = 16 << 10
	// firstBuffer is all that a client gets for merely announcing a body.
	firstBuffer = 1 << 10
	// startSize has room for the fields that come before a form's files.
	startSize = 64 << 10
)

// StartOnly, in place of the length of a body over MaxBody, has its first bytes read all the same.
const StartOnly = -2

// Unreadable says why a body, or a field in it, cannot be read. Its message is safe to show anyone.
type Unreadable struct {
	Status  int
	Message string
}

func (u *Unreadable) Error() string { return u.Message }

var (
	errBodyTooLarge = &Unreadable{http.StatusRequestEntityTooLarge, "The request's body is over 1 MiB."}
	errBodySlow     = &Unreadable{http.StatusRequestTimeout, "The request's body did not arrive in time."}
	errBodyBroken   = &Unreadable{http.StatusBadRequest, "The request's body is cut short or malformed."}
	errNoRoom       = &Unreadable{http.StatusServiceUnavailable, "Too many request bodies are being read. Try again later."}
)

var heldBytes atomic.Int64

// Held reads a body ahead, and then gives all of it to its own reader as if it had not. It must be released.
type Held struct {
	source  io.Reader
	rest    []byte // read from source, and not yet by Read
	ended   error  // what source said after that
	problem *Unreadable
	charged atomic.Int64 // to heldBytes
	late    *lateRead    // nil unless HoldBriefly has left a read under way
	watch   *methodWatch // nil unless the rest may name a method
}

// lateRead is one read of a source, in a goroutine of its own.
type lateRead struct {
	done chan struct{}
	got  []byte
	err  error
}

// Hold reads source to its end, within the bounds. length is negative if it is not known.
// It looks at the time between reads; to break off one that waits is up to source.
func Hold(source io.Reader, length int64) *Held {
	h := &Held{source: source}
	h.problem = h.fill(length, nil)
	return h
}

// HoldBriefly is Hold for ShadowWait at most. It may leave a read of source under way, whose bytes Read then gives in their place.
func HoldBriefly(source io.Reader, length int64) *Held {
	h := &Held{source: source}
	h.problem = h.fill(length, time.After(ShadowWait))
	return h
}

// IsReading reports whether such a read is left that Read has not come to yet.
func (h *Held) IsReading() bool { return h.late != nil }

// ReadEnded is closed when that read is over.
func (h *Held) ReadEnded() <-chan struct{} { return h.late.done }

// readMore reports false if giveUp comes first. With none, it starts no goroutine.
func (h *Held) readMore(giveUp <-chan time.Time) bool {
	room := h.rest[len(h.rest):cap(h.rest)]
	if giveUp == nil {
		n, err := h.source.Read(room)
		h.rest, h.ended = h.rest[:len(h.rest)+n], err
		return true
	}
	read := &lateRead{done: make(chan struct{})}
	go func() {
		defer close(read.done)
		n, err := h.source.Read(room)
		read.got, read.err = room[:n], err
	}()
	select {
	case <-read.done:
		h.rest, h.ended = h.rest[:len(h.rest)+len(read.got)], read.err
		return true
	case <-giveUp:
		h.late = read
		return false
	}
}

func (h *Held) fill(length int64, giveUp <-chan time.Time) *Unreadable {
	if length > MaxBody {
		return errBodyTooLarge
	}
	most := MaxBody
	if length == StartOnly {
		most, length = startSize, startSize
	}
	deadline := time.Now().Add(BodyWithin)
	for h.ended == nil {
		switch {
		case len(h.rest) > most:
			return errBodyTooLarge
		case time.Now().After(deadline):
			return errBodySlow
		case len(h.rest) == cap(h.rest) && !h.grow(int(length)):
			return errNoRoom
		}
		inTime := h.readMore(giveUp)
		if !inTime {
			return errBodySlow
		}
	}
	_, isOverLimit := errors.AsType[*http.MaxBytesError](h.ended)
	switch {
	case len(h.rest) > MaxBody || isOverLimit:
		return errBodyTooLarge
	case errors.Is(h.ended, io.EOF) && len(h.rest) == 0 && length > 0: // some other code has taken it
		return errBodyBroken
	case errors.Is(h.ended, io.EOF):
		return nil
	case errors.Is(h.ended, os.ErrDeadlineExceeded):
		return errBodySlow
	}
	return errBodyBroken
}

// grow doubles the buffer, if the process has room.
func (h *Held) grow(expected int) bool {
	if expected < cap(h.rest) || expected <= 0 {
		expected = MaxBody
	}
	size := min(max(2*cap(h.rest), firstBuffer), expected+1) // the last byte leaves room to learn of the end
	room := int64(heldMemory)
	if size <= smallBody {
		room += smallReserve
	}
	more := int64(size - cap(h.rest))
	total := heldBytes.Add(more)
	if total > room {
		heldBytes.Add(-more)
		return false
	}
	h.charged.Add(more)
	h.rest = append(make([]byte, 0, size), h.rest...)
	return true
}

// Bytes returns the whole body, until the first Read.
func (h *Held) Bytes() ([]byte, *Unreadable) { return h.rest, h.problem }

// Buffered is how much Read can give at once.
func (h *Held) Buffered() int { return len(h.rest) }

// WasCutOff reports whether Read has failed with ErrLateMethod. It may be called during a Read.
func (h *Held) WasCutOff() bool { return h.watch != nil && h.watch.cut.Load() }

func (h *Held) Read(p []byte) (int, error) {
	if h.watch != nil {
		return h.watch.Read(p)
	}
	return h.replay(p)
}

func (h *Held) replay(p []byte) (int, error) {
	if len(h.rest) == 0 && h.late != nil {
		<-h.late.done
		h.rest, h.ended, h.late = h.late.got, h.late.err, nil
	}
	if len(h.rest) == 0 && h.ended == nil {
		return h.source.Read(p)
	}
	n := copy(p, h.rest)
	h.rest = h.rest[n:]
	if len(h.rest) > 0 {
		return n, nil
	}
	h.rest = nil
	h.Release() // now, as the answer may take far longer
	return n, h.ended
}

// Release gives the body's memory back to others. It may be called again, and during a Read.
func (h *Held) Release() { heldBytes.Add(-h.charged.Swap(0)) }
