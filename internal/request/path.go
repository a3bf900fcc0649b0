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
	// Split is Plain for an upstream that takes %2F or a backslash for a slash.
	Split string
	// Others are all the ways, besides Plain, in which an upstream may read the path.
	Others []string
	// Climbs says that the readings disagree on a dot segment, so they may lead far apart.
	Climbs bool
	// TooMany says that Others is not the whole list.
	TooMany bool
	// Lowercase is sure to be false if any form has a capital letter.
	Lowercase bool

	buffer    []byte // holds those that differ from the request's own
	otherText []byte // holds Others
}

// Read works out the forms of raw, or refuses it. The gateway forwards a path with
// its dot segments resolved; a service's own router gets it asSent.
func (p *Path) Read(raw string, asSent bool) error {
	if raw == "" {
		raw = "/"
	}
	p.Forward, p.Plain, p.Split = raw, raw, raw
	p.Climbs, p.TooMany = false, false
	p.Others = p.Others[:0]
	p.buffer = p.buffer[:0]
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
	return p.readOdd(raw, asSent)
}

// readOdd is Read for a path whose forms may differ.
func (p *Path) readOdd(raw string, asSent bool) error {
	if !wellEncoded(raw) {
		return ErrMalformedPath
	}
	p.otherText = p.otherText[:0]
	p.Forward = p.build(raw, resolveDots)
	p.Plain = p.build(p.Forward, decodeSegments)
	p.Split = p.Plain
	if marksIn(p.Forward)&hiddenSlashes != 0 {
		exposed := p.expose(p.Forward, hiddenSlashes)
		resolved := p.build(exposed, resolveDots)
		p.Split = p.build(resolved, decodeSegments)
	}
	complete := p.addReadings(p.Forward)
	if complete && asSent && raw != p.Forward {
		complete = p.addReadings(raw)
	}
	p.TooMany = !complete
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

// build writes another form of a path into p's own memory.
func (p *Path) build(from string, appendForm func([]byte, string) []byte) string {
	start := len(p.buffer)
	p.buffer = appendForm(p.buffer, from)
	return View(p.buffer[start:])
}

// View is b as a string, which holds until b is written again.
func View(b []byte) string {
	return unsafe.String(unsafe.SliceData(b), len(b))
}

// The classes of bytes in a path.
const (
	oddBytes uint8 = 1 << iota // which take more than a look-up
	capitals                   // or any byte beyond ASCII
	slash
	oddAfterSlash // a second slash, or a dot
)

var byteClasses = func() (table [256]uint8) {
	for c := range table {
		switch {
		case c < ' ' || strings.ContainsRune(`%;\#`, rune(c)):
			table[c] = oddBytes
		case (c >= 'A' && c <= 'Z') || c >= utf8.RuneSelf:
			table[c] = capitals
		case c == '/':
			table[c] = slash | oddAfterSlash
		case c == '.':
			table[c] = oddAfterSlash
		}
	}
	return table
}()

// classify says whether path holds oddBytes or capitals. Most paths hold neither.
func classify(path string) (holds uint8) {
	for i := range len(path) {
		class := byteClasses[path[i]]
		if class == 0 {
			continue
		}
		holds |= class
		if class&slash != 0 && i+1 < len(path) && byteClasses[path[i+1]]&oddAfterSlash != 0 {
			holds |= oddBytes
		}
	}
	return holds & (oddBytes | capitals)
}

// wellEncoded refuses what upstreams disagree on: a stray %, a NUL, a fragment.
func wellEncoded(path string) bool {
	for i := range len(path) {
		if c := path[i]; c < ' ' || c == '#' || (c == '%' && Escaped(path[i:]) == 0) {
			return false
		}
	}
	return true
}

// EscapeLength is that of a percent escape.
const EscapeLength = len("%2F")

// Escaped returns the byte that text starts with an escape of, or zero.
func Escaped(text string) byte {
	if len(text) < EscapeLength || text[0] != '%' {
		return 0
	}
	var c [1]byte
	_, _ = hex.Decode(c[:], []byte(text[1:EscapeLength])) // leaves zero if those are no digits
	return c[0]
}

// segmentKind is what a segment means for where a path leads. The first three are its number of dots.
type segmentKind int

const (
	emptySegment segmentKind = iota
	dotSegment
	dotDotSegment
	namedSegment
)

func (k segmentKind) isDots() bool { return k == dotSegment || k == dotDotSegment }

// kindOf ignores ;parameters, and takes %2E for a dot.
func kindOf(segment string) segmentKind {
	segment, _, _ = strings.Cut(segment, ";")
	for kind := range namedSegment {
		switch {
		case segment == "":
			return kind
		case segment[0] == '.':
			segment = segment[1:]
		case Escaped(segment) == '.':
			segment = segment[EscapeLength:]
		default:
			return namedSegment
		}
	}
	return namedSegment
}

func appendSegment(to []byte, segment string) []byte {
	to = append(to, '/')
	return append(to, segment...)
}

// resolveDots gives the form of a path that is forwarded.
func resolveDots(to []byte, path string) []byte {
	root := len(to)
	var kind segmentKind
	for segment := range strings.SplitSeq(path[1:], "/") {
		kind = kindOf(segment)
		if !kind.isDots() {
			to = appendSegment(to, segment)
		}
		if kind == dotDotSegment {
			to = dropLastName(to, root)
		}
	}
	if kind.isDots() {
		to = append(to, '/')
	}
	return to
}

// dropLastName drops the last segment after root that is not empty, and the empty ones after it.
func dropLastName(path []byte, root int) []byte {
	for len(path) > root {
		start := bytes.LastIndexByte(path, '/')
		kind := kindOf(View(path[start+1:]))
		path = path[:start]
		if kind != emptySegment {
			break
		}
	}
	return path
}

// decodeSegments gives the plain form of a path.
func decodeSegments(to []byte, path string) []byte { return appendDecoded(to, path, false) }

func appendDecoded(to []byte, path string, withParameters bool) []byte {
	endsInSlash := false
	for name := range strings.SplitSeq(path[1:], "/") {
		if !withParameters {
			name, _, _ = strings.Cut(name, ";")
		}
		endsInSlash = name == ""
		if name != "" {
			to = append(to, '/')
		}
		for name != "" {
			length := EscapeLength
			switch c := Escaped(name); c {
			case 0:
				to = append(to, name[0])
				length = 1
			case '/':
				to = append(to, "%2F"...)
			default:
				to = append(to, c)
			}
			name = name[length:]
		}
	}
	if endsInSlash {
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
