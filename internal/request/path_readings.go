package request

import (
	"bytes"
	"math/bits"
	"slices"
	"strings"
)

// Servers disagree on three things in a path: which marks end a segment, whether
// and when ;parameters are dropped, and how dot segments are resolved. A reading
// is one choice on each. All are tried, since a chain of servers can mix them.

// maxPathReadings is far above what honest paths have: one with %2F and a ;parameter has four.
const maxPathReadings = 8

// maxMarkKinds bounds the work of trying each mix of marks.
const maxMarkKinds = 3

// marks are what some servers take for syntax and others for text.
type marks uint8

const (
	encodedSlash marks = 1 << iota
	backslash
	encodedBackslash
	semicolon
	encodedSemicolon

	hiddenSlashes = encodedSlash | backslash | encodedBackslash
)

// markAt returns the mark that text starts with, if any, and the length of what it starts with.
func markAt(text string) (marks, int) {
	switch text[0] {
	case '\\':
		return backslash, 1
	case ';':
		return semicolon, 1
	}
	switch Escaped(text) {
	case '/':
		return encodedSlash, EscapeLength
	case '\\':
		return encodedBackslash, EscapeLength
	case ';':
		return encodedSemicolon, EscapeLength
	}
	return 0, 1
}

func marksIn(path string) (found marks) {
	for i := range len(path) {
		if byteClasses[path[i]] == oddBytes {
			mark, _ := markAt(path[i:])
			found |= mark
		}
	}
	return found
}

// HiddenSlashes counts the %2F, %5C and backslashes in a path.
func HiddenSlashes(path string) (n int) {
	for i := range len(path) {
		if byteClasses[path[i]] != oddBytes {
			continue
		}
		if mark, _ := markAt(path[i:]); mark&hiddenSlashes != 0 {
			n++
		}
	}
	return n
}

// expose writes the chosen marks as the slash or semicolon that they are taken for.
func (p *Path) expose(path string, chosen marks) string {
	start := len(p.buffer)
	for path != "" {
		mark, length := markAt(path)
		switch {
		case mark&chosen == 0:
			p.buffer = append(p.buffer, path[:length]...)
		case mark&hiddenSlashes != 0:
			p.buffer = append(p.buffer, '/')
		default:
			p.buffer = append(p.buffer, ';')
		}
		path = path[length:]
	}
	return View(p.buffer[start:])
}

// addReadings adds those of a path to Others. It reports false if they are too many.
func (p *Path) addReadings(path string) bool {
	found := marksIn(path)
	climbs := hasDots(p.expose(path, found))
	if found == 0 && !climbs {
		return true
	}
	p.Climbs = p.Climbs || climbs
	// Where a .. leads depends on every segment before it, so each kind of mark would multiply the readings.
	kinds := bits.OnesCount8(uint8(found))
	if kinds > maxMarkKinds || (climbs && kinds > 1) {
		return false
	}
	// A proxy may decode some marks, and the server behind it drop the parameters before it decodes the rest.
	for early := range (found &^ semicolon).subsets {
		start := len(p.buffer)
		exposed := p.expose(path, early)
		p.addResolutions(exposed, climbs)
		if found&(semicolon|encodedSemicolon) != 0 {
			stripped := p.build(exposed, dropParameters)
			for late := range (found &^ semicolon &^ early).subsets {
				exposedLate := p.expose(stripped, late)
				p.addResolutions(p.build(exposedLate, dropParameters), climbs)
			}
		}
		p.buffer = p.buffer[:start]
		if len(p.Others) >= maxPathReadings {
			return false
		}
	}
	return true
}

func (m marks) subsets(yield func(marks) bool) {
	for subset := range m + 1 {
		if subset&^m == 0 && !yield(subset) {
			return
		}
	}
}

// addResolutions adds a path as it stands, which is how most routers take it, and with its
// dot segments resolved: after empty segments are dropped, as nginx does, and before, as RFC 3986 does.
func (p *Path) addResolutions(path string, climbs bool) {
	p.addReading(path)
	if climbs {
		merged := p.build(path, dropEmptySegments)
		p.addReading(p.build(merged, removeDotSegments))
		p.addReading(p.build(path, removeDotSegments))
	}
}

func (p *Path) addReading(path string) {
	start := len(p.otherText)
	p.otherText = appendDecoded(p.otherText, path, true)
	reading := View(p.otherText[start:])
	if reading == p.Plain || slices.Contains(p.Others, reading) {
		p.otherText = p.otherText[:start]
		return
	}
	p.Others = append(p.Others, reading)
}

func hasDots(path string) bool {
	for segment := range strings.SplitSeq(path[1:], "/") {
		if kindOf(segment).isDots() {
			return true
		}
	}
	return false
}

func dropParameters(to []byte, path string) []byte {
	for segment := range strings.SplitSeq(path[1:], "/") {
		name, _, _ := strings.Cut(segment, ";")
		to = appendSegment(to, name)
	}
	return to
}

func dropEmptySegments(to []byte, path string) []byte {
	for i := range len(path) {
		if i == 0 || path[i] != '/' || path[i-1] != '/' {
			to = append(to, path[i])
		}
	}
	return to
}

// removeDotSegments differs from resolveDots in that it knows no parameters, and an empty segment counts.
func removeDotSegments(to []byte, path string) []byte {
	root := len(to)
	var kind segmentKind
	for segment := range strings.SplitSeq(path[1:], "/") {
		kind = kindOf(segment)
		if strings.Contains(segment, ";") {
			kind = namedSegment
		}
		switch {
		case !kind.isDots():
			to = appendSegment(to, segment)
		case kind == dotDotSegment && len(to) > root:
			to = to[:bytes.LastIndexByte(to, '/')]
		}
	}
	if kind.isDots() {
		to = append(to, '/')
	}
	return to
}
