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
	// startSize has room for the fields that come before a form's files. That much takes none of heldMemory.
	startSize = 64 << 10
)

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

// Source is a request's body.
type Source struct {
	io.Reader
	// Length is negative if it is not known.
	Length int64
	// Arrived says that no read will wait.
	Arrived bool
	// Ask is set if the client sends nothing until it is asked, and asks it.
	Ask func()
}

// Held reads a body ahead, and then gives all of it to its own reader as if it had not. It must be released.
type Held struct {
	source  Source
	began   time.Time // of every wait, so that two do not add up
	rest    []byte    // read from source, and not yet by Read
	ended   error     // what source said after that
	problem *Unreadable
	charged atomic.Int64 // to heldBytes
	aside   *asideRead   // nil unless one has outlasted its wait
	reading atomic.Bool  // such a read is under way
	watch   *methodWatch // nil unless the rest may name a method
}

// asideRead is one read of a source, in a goroutine of its own: to break it off would lose the body.
type asideRead struct {
	done chan struct{}
	got  []byte
	err  error
}

// NewHeld reads nothing yet.
func NewHeld(source Source) *Held { return &Held{source: source, began: time.Now()} }

// Hold reads a body that is in memory to its end, within the bounds. length is negative if it is not known.
func Hold(source io.Reader, length int64) *Held {
	return NewHeld(Source{Reader: source, Length: length, Arrived: true}).ReadWhole(Strictly)
}

// ReadWhole reads on to the body's end, within the bounds, and returns h.
func (h *Held) ReadWhole(wait Wait) *Held {
	h.problem = errBodyTooLarge
	if h.source.Length <= MaxBody {
		h.problem = h.fill(MaxBody, wait)
	}
	return h
}

// readStart is ReadWhole for the first bytes.
func (h *Held) readStart(wait Wait) { h.problem = h.fill(startSize, wait) }

// IsReading reports whether a read that outlasted its wait is still under way. Read gives its bytes in their place.
// It may be called during a Read.
func (h *Held) IsReading() bool { return h.reading.Load() }

// ReadEnded is closed when that read is over.
func (h *Held) ReadEnded() <-chan struct{} { return h.aside.done }

func (h *Held) fill(most int, wait Wait) *Unreadable {
	if h.source.Ask != nil {
		if wait == Briefly { // whoever serves the request may yet refuse it unsent
			return errBodySlow
		}
		h.source.Ask()
		h.source.Ask = nil
	}
	for h.ended == nil {
		switch {
		case len(h.rest) > most:
			return errBodyTooLarge
		case len(h.rest) == cap(h.rest) && !h.grow(most):
			return errNoRoom
		case !h.readMore(wait):
			return errBodySlow
		}
	}
	_, isOverLimit := errors.AsType[*http.MaxBytesError](h.ended)
	switch {
	case len(h.rest) > MaxBody || isOverLimit:
		return errBodyTooLarge
	case errors.Is(h.ended, io.EOF) && len(h.rest) == 0 && h.source.Length > 0: // some other code has taken it
		return errBodyBroken
	case errors.Is(h.ended, io.EOF):
		return nil
	case errors.Is(h.ended, os.ErrDeadlineExceeded):
		return errBodySlow
	}
	return errBodyBroken
}

// readMore reports false if the wait ends first.
func (h *Held) readMore(wait Wait) bool {
	room := h.rest[len(h.rest):cap(h.rest)]
	if h.source.Arrived {
		n, err := h.source.Read(room)
		h.rest, h.ended = h.rest[:len(h.rest)+n], err
		return true
	}
	left := wait.longest() - time.Since(h.began)
	if left <= 0 {
		return false
	}
	if h.aside == nil {
		h.readAside(room)
	}
	select {
	case <-h.aside.done:
		h.takeAside()
		return true
	case <-time.After(left):
		return false
	}
}

func (h *Held) readAside(room []byte) {
	read := &asideRead{done: make(chan struct{})}
	h.aside = read
	h.reading.Store(true)
	go func() {
		n, err := h.source.Read(room)
		read.got, read.err = room[:n], err
		h.reading.Store(false)
		close(read.done)
	}()
}

func (h *Held) takeAside() {
	<-h.aside.done
	h.rest, h.ended, h.aside = append(h.rest, h.aside.got...), h.aside.err, nil
}

// grow doubles the buffer, if the process has room.
func (h *Held) grow(most int) bool {
	expected := most
	if length := h.source.Length; length > 0 && length >= int64(cap(h.rest)) {
		expected = int(min(length, int64(most)))
	}
	size := min(max(2*cap(h.rest), firstBuffer), expected+1) // the last byte leaves room to learn of the end
	if most > startSize && !h.charge(size) {
		return false
	}
	h.rest = append(make([]byte, 0, size), h.rest...)
	return true
}

// charge has the body take that much of heldMemory in all.
func (h *Held) charge(size int) bool {
	room := int64(heldMemory)
	if size <= smallBody {
		room += smallReserve
	}
	more := int64(size) - h.charged.Load()
	total := heldBytes.Add(more)
	if total > room {
		heldBytes.Add(-more)
		return false
	}
	h.charged.Add(more)
	return true
}

// Bytes returns the whole body, until the first Read.
func (h *Held) Bytes() ([]byte, *Unreadable) { return h.rest, h.problem }

// Buffered is how much Read can give at once.
func (h *Held) Buffered() int { return len(h.rest) }

// IsWatched reports whether Read may fail with ErrLateMethod.
func (h *Held) IsWatched() bool { return h.watch != nil }

// CutOffBy names the rule for whose sake it has, if any. It may be called during a Read.
func (h *Held) CutOffBy() string {
	if h.watch == nil {
		return ""
	}
	return h.watch.cutOffBy()
}

func (h *Held) Read(p []byte) (int, error) {
	if h.watch != nil {
		return h.watch.Read(p)
	}
	return h.replay(p)
}

func (h *Held) replay(p []byte) (int, error) {
	if len(h.rest) == 0 && h.aside != nil {
		h.takeAside()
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
