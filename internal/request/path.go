package request

import (
	"bytes"
	"encoding/hex"
	"errors"
	"strings"
	"unicode/utf8"
	"unsafe"
)

// The paths that no rule can judge.
var (
	ErrMalformedPath = errors.New("the path is malformed")
	ErrAmbiguousPath = errors.New("the path can be read in too many ways")
)

// Path holds the forms of one request's path. They hold until the next Read, which uses the same memory.
type Path struct {
	// Forward is the path as it was sent, with dot segments resolved.
	Forward string
	// Plain, which picks the route, is decoded and has no empty segments or
	// ;parameters. An encoded slash stays in its segment, as %2F.
	Plain string
	// Split is plain for an upstream that takes %2F or a backslash for a slash.
	Split string
	// Others are all the ways, besides plain, in which an upstream may read the path.
	Others []string
	// Climbs says that the readings disagree on a dot segment, so they may lead far apart.
	Climbs bool
	// TooMany says that others is not the whole list.
	TooMany bool
	// Lowercase is sure to be false if any form has a capital letter.
	Lowercase bool

	buffer    []byte // holds those that differ from the request's own
	otherText []byte // holds others
}

// Read works out the forms of raw, or refuses it. The gateway forwards a path with
// its dot segments resolved; a service's own router gets it asSent.
func (p *Path) Read(raw string, asSent bool) error {
	if raw == "" {
		raw = "/"
	}
	p.Forward, p.Plain, p.Split = raw, raw, raw
	p.Others, p.buffer, p.Climbs, p.TooMany = p.Others[:0], p.buffer[:0], false, false
	if raw == "*" { // of OPTIONS; matches no pattern
		return nil
	}
	if raw[0] != '/' {
		return ErrMalformedPath
	}
	holds := classify(raw)
	p.Lowercase = holds == 0
	if holds&oddBytes == 0 {
		return nil
	}
	if !wellEncoded(raw) {
		return ErrMalformedPath
	}
	p.otherText = p.otherText[:0]
	p.Forward = p.build(raw, resolveDots)
	p.Plain = p.build(p.Forward, decodeSegments)
	p.Split = p.Plain
	if marksIn(p.Forward)&hiddenSlashes != 0 {
		p.Split = p.build(p.build(p.expose(p.Forward, hiddenSlashes), resolveDots), decodeSegments)
	}
	p.TooMany = !p.addReadings(p.Forward) || asSent && raw != p.Forward && !p.addReadings(raw)
	if p.TooMany {
		p.Others = append(p.Others, p.Split) // so that a key on the path is seen to have more readings
		return ErrAmbiguousPath
	}
	return nil
}

// Folded is one of p's forms in lower case.
func (p *Path) Folded(form string) string {
	if p.Lowercase {
		return form
	}
	return p.build(form, AppendFolded)
}

func (p *Path) build(from string, appendForm func([]byte, string) []byte) string {
	start := len(p.buffer)
	p.buffer = appendForm(p.buffer, from)
	return View(p.buffer[start:])
}

// View is b as a string, which holds until b is written again.
func View(b []byte) string {
	return unsafe.String(unsafe.SliceData(b), len(b))
}

// What a path can hold that takes more than a look-up.
const (
	oddBytes uint8 = 1 << iota
	capitals       // or any byte beyond ASCII
	slash
)

var byteClasses = func() (table [256]uint8) {
	for c := range table {
		switch {
		case c < ' ' || strings.ContainsRune(`%;\#`, rune(c)):
			table[c] = oddBytes
		case c >= 'A' && c <= 'Z' || c >= utf8.RuneSelf:
			table[c] = capitals
		case c == '/':
			table[c] = slash
		}
	}
	return table
}()

func classify(path string) (holds uint8) {
	for i := range len(path) {
		switch class := byteClasses[path[i]]; {
		case class == 0:
		case class != slash:
			holds |= class
		case i+1 < len(path) && (path[i+1] == '/' || path[i+1] == '.'):
			holds |= oddBytes
		}
	}
	return holds
}

// wellEncoded refuses what upstreams disagree on: a stray %, a NUL, a fragment.
func wellEncoded(path string) bool {
	for i := range len(path) {
		if c := path[i]; c < ' ' || c == '#' || c == '%' && Escaped(path[i:]) == 0 {
			return false
		}
	}
	return true
}

// Escaped returns the byte that text starts with an escape of, or zero.
func Escaped(text string) byte {
	if len(text) < 3 || text[0] != '%' {
		return 0
	}
	var c [1]byte
	_, _ = hex.Decode(c[:], []byte(text[1:3])) // leaves zero if those are no digits
	return c[0]
}

// dots returns 1 for a segment that means ".", 2 for "..", 0 for an empty one and else -1.
func dots(segment string) int {
	segment, _, _ = strings.Cut(segment, ";")
	for n := range 3 {
		switch {
		case segment == "":
			return n
		case segment[0] == '.':
			segment = segment[1:]
		case Escaped(segment) == '.':
			segment = segment[3:]
		default:
			return -1
		}
	}
	return -1
}

func resolveDots(to []byte, path string) []byte {
	root, n := len(to), 0
	for segment := range strings.SplitSeq(path[1:], "/") {
		if n = dots(segment); n <= 0 {
			to = append(append(to, '/'), segment...)
		}
		for removed := n != 2; !removed && len(to) > root; {
			slash := bytes.LastIndexByte(to, '/')
			removed = dots(View(to[slash+1:])) != 0
			to = to[:slash]
		}
	}
	if n > 0 {
		to = append(to, '/')
	}
	return to
}

// decodeSegments gives the plain form of a path.
func decodeSegments(to []byte, path string) []byte { return appendDecoded(to, path, false) }

func appendDecoded(to []byte, path string, withParameters bool) []byte {
	name := ""
	for name = range strings.SplitSeq(path[1:], "/") {
		if !withParameters {
			name, _, _ = strings.Cut(name, ";")
		}
		if name != "" {
			to = append(to, '/')
		}
		for i := 0; i < len(name); i++ {
			switch c := Escaped(name[i:]); c {
			case 0:
				to = append(to, name[i])
			case '/':
				to, i = append(to, "%2F"...), i+2
			default:
				to, i = append(to, c), i+2
			}
		}
	}
	if name == "" {
		to = append(to, '/')
	}
	return to
}

// TrimSlash drops a trailing slash, which many upstreams ignore.
func TrimSlash(path string) string {
	if n := len(path); n > 1 && path[n-1] == '/' {
		return path[:n-1]
	}
	return path
}

// CutSegment splits "/a/b" into "a" and "/b".
func CutSegment(path string) (segment, rest string) {
	for i := 1; i < len(path); i++ {
		if path[i] == '/' {
			return path[1:i], path[i:]
		}
	}
	return path[1:], ""
}
