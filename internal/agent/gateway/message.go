package gateway

import (
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/net/http/httpguts"
)

// MaxHeaderBytes is the most that the header fields of one message may take.
const MaxHeaderBytes = 64 << 10

// unknownLength is the length of a body that ends when its sender says so.
const unknownLength = -1

// requestMessage and responseMessage are in no particular version of HTTP. Their
// text may point into a parser's buffers: it is good until the exchange ends.
type requestMessage struct {
	method, target, host, proto string

	fields          fields // end-to-end only, without Host and Content-Length
	length          int64
	declared        bool // the sender gave a length, even if zero
	body            body // nil if there is none
	upgrade         string
	acceptsTrailers bool
}

type responseMessage struct {
	status  int
	fields  fields
	length  int64 // for HEAD and 304, that of the body left out
	body    body
	upgrade string
}

// isShort reports whether the answer's body, if it has one, is known to fit a small buffer.
func (res *responseMessage) isShort() bool {
	return res.body == nil || (res.length != unknownLength && res.length <= smallBuffer)
}

// arrivedWhole reports whether the answer can be passed on with no further wait.
func (res *responseMessage) arrivedWhole() bool {
	return res.body == nil || (res.length != unknownLength && res.length <= int64(res.body.waiting()))
}

// body is the rest of a message.
type body interface {
	io.Reader
	// waiting is how many bytes the first Read is sure to find, chunk framing included.
	waiting() int
	// trailers is valid once Read has returned io.EOF.
	trailers() fields
}

// memoryBody is a body that is all at hand.
type memoryBody struct{ rest []byte }

func (b *memoryBody) Read(p []byte) (int, error) {
	n := copy(p, b.rest)
	b.rest = b.rest[n:]
	if len(b.rest) == 0 {
		return n, io.EOF
	}
	return n, nil
}

func (b *memoryBody) waiting() int   { return len(b.rest) }
func (*memoryBody) trailers() fields { return nil }

type field struct{ name, value string }

// fields are header fields in the order and letter case that their sender chose.
type fields []field

// view reads b as text without copying it.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

func (f field) is(name string) bool {
	return len(f.name) == len(name) && strings.EqualFold(f.name, name)
}

func (fs fields) lookup(name string) (string, bool) {
	for _, f := range fs {
		if f.is(name) {
			return f.value, true
		}
	}
	return "", false
}

func (fs fields) get(name string) string {
	value, _ := fs.lookup(name)
	return value
}

func (fs fields) without(name string) fields {
	return slices.DeleteFunc(fs, func(f field) bool { return f.is(name) })
}

// size is what the fields take in HTTP/1.
func (fs fields) size() (n int) {
	for _, f := range fs {
		n += len(f.name) + len(f.value) + len(": \r\n")
	}
	return n
}

func (fs fields) appendTo(buf []byte) []byte {
	for _, f := range fs {
		buf = appendField(buf, f.name, f.value)
	}
	return buf
}

func appendField(buf []byte, name, value string) []byte {
	buf = append(buf, name...)
	buf = append(buf, ": "...)
	buf = append(buf, value...)
	return append(buf, "\r\n"...)
}

func appendLength(buf []byte, length int64) []byte {
	buf = append(buf, "Content-Length: "...)
	buf = strconv.AppendInt(buf, length, 10)
	return append(buf, "\r\n"...)
}

func appendUpgrade(buf []byte, protocol string) []byte {
	buf = append(buf, "Connection: Upgrade\r\n"...)
	return appendField(buf, "Upgrade", protocol)
}

// addTo puts a copy of each field in h, under the key that keyOf makes of its name.
// The copies share two allocations, where each would take three.
func (fs fields) addTo(h http.Header, keyOf func(name []byte) string) {
	text := make([]byte, 0, fs.size())
	clone := func(s string) []byte {
		start := len(text)
		text = append(text, s...)
		return text[start:]
	}
	values := make([]string, len(fs))
	for i, f := range fs {
		key := keyOf(clone(f.name))
		values[i] = view(clone(f.value))
		if earlier := h[key]; len(earlier) > 0 {
			h[key] = append(earlier, values[i])
		} else {
			h[key] = values[i : i+1 : i+1]
		}
	}
}

func (fs fields) withHeader(h http.Header) fields {
	for name, values := range h {
		for _, value := range values {
			fs = append(fs, field{name, value})
		}
	}
	return fs
}

// withTrailerNames puts back the Trailer field, which net/http turns into the keys of a map.
func (fs fields) withTrailerNames(trailer http.Header) fields {
	for name := range trailer {
		fs = append(fs, field{"Trailer", name})
	}
	return fs
}

// hop is what the fields that concern a single connection said.
type hop struct {
	host, coding     string
	counted, coded   bool // there is a Content-Length, a Transfer-Encoding
	upgrade          string
	close, keepAlive bool
	trailers         bool
}

// endToEnd takes out the fields that must not be forwarded as they are.
func (fs fields) endToEnd() (fields, hop) {
	var (
		h       hop
		options []string
		kept    = fs[:0]
	)
	for _, f := range fs {
		switch {
		case f.is("Host"):
			h.host = f.value
		case f.is("Content-Length"):
			h.counted = true
		case f.is("Transfer-Encoding"):
			h.coding = f.value
			h.coded = true
		case f.is("Connection") && strings.EqualFold(f.value, "keep-alive"):
			h.keepAlive = true
		case f.is("Connection") && strings.EqualFold(f.value, "close"):
			h.close = true
		case f.is("Connection"):
			options = append(options, f.value)
		case f.is("Upgrade"):
			h.upgrade = f.value
		case f.is("TE"):
			h.trailers = httpguts.HeaderValuesContainsToken([]string{f.value}, "trailers")
		case f.is("Keep-Alive"), f.is("Proxy-Connection"), f.is("Proxy-Authorization"), f.is("Proxy-Authenticate"):
		default:
			kept = append(kept, f)
		}
	}
	if options == nil {
		h.upgrade = ""
		return kept, h
	}
	named := map[string]bool{}
	for option := range strings.SplitSeq(strings.ToLower(strings.Join(options, ",")), ",") {
		named[strings.TrimSpace(option)] = true
	}
	h.close = h.close || named["close"]
	h.keepAlive = h.keepAlive || named["keep-alive"]
	if !named["upgrade"] {
		h.upgrade = ""
	}
	return slices.DeleteFunc(kept, func(f field) bool { return named[strings.ToLower(f.name)] }), h
}

func (r *requestMessage) expectsContinue() bool {
	return r.body != nil && strings.EqualFold(r.fields.get("Expect"), "100-continue")
}

func (r *requestMessage) isGRPC() bool {
	return r.method == http.MethodPost && isGRPCType(r.fields.get("Content-Type"))
}

func (r *requestMessage) idempotent() bool {
	switch r.method {
	case http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodPut, http.MethodDelete:
		return true
	}
	return false
}

// allowsBody reports whether an answer to r with that status has a body.
func (r *requestMessage) allowsBody(status int) bool {
	return r.method != http.MethodHead && status >= http.StatusOK &&
		status != http.StatusNoContent && status != http.StatusNotModified
}
