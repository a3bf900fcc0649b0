package tokenserver

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"strings"
)

const (
	// maxFrame is above Sentinel's 1,024 bytes, as its client fills that many with values alone.
	maxFrame = 2048
	// minFrame holds the request's number and kind, without which there is no answering it.
	minFrame = 5
)

type kind uint8

const (
	ping kind = iota
	flow
	param
)

// On any status but the first three, a client decides by itself.
type status int8

const (
	statusOK         status = 0
	statusBlocked    status = 1
	statusShouldWait status = 2
	statusNoSuchRule status = 3
	statusBadRequest status = -4
)

// The tags of a param request's values.
const (
	tagInt = iota
	tagLong
	tagByte
	tagDouble
	tagFloat
	tagShort
	tagBool
	tagString
)

type request struct {
	xid       uint32
	kind      kind
	namespace string
	flowID    int64
	permits   int
	values    []string
}

type reply struct {
	status status
	count  int64 // the permits that are left or, for a ping, the connections
	waitMs int64
}

// readFrame returns the next payload, which holds until in is read again.
func readFrame(in *bufio.Reader) ([]byte, error) {
	head, err := in.Peek(2)
	if err != nil {
		return nil, err
	}
	size := int(binary.BigEndian.Uint16(head))
	if size < minFrame || size > maxFrame {
		return nil, fmt.Errorf("%w: a frame of %d bytes, where %d to %d are allowed", errNotSentinel, size, minFrame, maxFrame)
	}
	frame, err := in.Peek(2 + size)
	if err != nil {
		return nil, err
	}
	_, err = in.Discard(len(frame))
	return frame[2:], err
}

// hasFrame reports whether readFrame would return without waiting.
func hasFrame(in *bufio.Reader) bool {
	held, _ := in.Peek(in.Buffered()) // cannot fail
	return len(held) >= 2 && len(held)-2 >= int(binary.BigEndian.Uint16(held))
}

// parse reports whether payload is a request that can be served. It keeps no
// part of payload, and ignores whatever follows the fields that it knows.
func (r *request) parse(payload []byte) bool {
	f := fields{rest: payload}
	*r = request{xid: uint32(f.integer(4)), kind: kind(f.integer(1)), values: r.values[:0]}
	switch r.kind {
	case ping:
		r.namespace = f.text()
		return !f.broken
	case flow:
		r.flowID, r.permits = f.integer(8), int(f.integer(4))
	case param:
		r.flowID, r.permits = f.integer(8), int(f.integer(4))
		for left := f.integer(4); left > 0 && !f.broken; left-- {
			r.values = append(r.values, f.value())
		}
		// A client sends none for an argument that is an object, which only it can compare.
		f.broken = f.broken || len(r.values) == 0
	default:
		return false
	}
	return !f.broken && r.permits > 0
}

// fields reads a payload from the front. Past its end, all is zero and broken is set.
type fields struct {
	rest   []byte
	broken bool
}

func (f *fields) take(n int64) []byte {
	if n < 0 || n > int64(len(f.rest)) {
		f.rest, f.broken = nil, true
		return nil
	}
	taken := f.rest[:n]
	f.rest = f.rest[n:]
	return taken
}

// integer reads a signed, big-endian number of size bytes.
func (f *fields) integer(size int64) (n int64) {
	for _, b := range f.take(size) {
		n = n<<8 | int64(b)
	}
	spare := 64 - 8*size
	return n << spare >> spare
}

func (f *fields) text() string { return string(f.take(f.integer(4))) }

// value reads an argument as text, which is how rules and Go instances know it.
func (f *fields) value() string {
	switch f.integer(1) {
	case tagByte:
		return strconv.FormatInt(f.integer(1), 10)
	case tagShort:
		return strconv.FormatInt(f.integer(2), 10)
	case tagInt:
		return strconv.FormatInt(f.integer(4), 10)
	case tagLong:
		return strconv.FormatInt(f.integer(8), 10)
	case tagFloat:
		return decimal(float64(math.Float32frombits(uint32(f.integer(4)))), 32)
	case tagDouble:
		return decimal(math.Float64frombits(uint64(f.integer(8))), 64)
	case tagBool:
		return strconv.FormatBool(f.integer(1) != 0)
	case tagString:
		return f.text()
	}
	f.broken = true
	return ""
}

// decimal always has a point, as an exception for a Java double or float does.
func decimal(x float64, bits int) string {
	text := strconv.FormatFloat(x, 'f', -1, bits)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return text
}

func (a reply) appendTo(out []byte, r *request) []byte {
	start := len(out)
	out = binary.BigEndian.AppendUint32(append(out, 0, 0), r.xid)
	out = binary.BigEndian.AppendUint32(append(out, byte(r.kind), byte(a.status)), uint32(min(a.count, math.MaxInt32)))
	if r.kind != ping {
		out = binary.BigEndian.AppendUint32(out, uint32(a.waitMs))
	}
	binary.BigEndian.PutUint16(out[start:], uint16(len(out)-start-2))
	return out
}
