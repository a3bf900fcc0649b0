package request

import (
	"bytes"
	"regexp"
	"strings"
)

var (
	// boundaryParameter takes printable ASCII, up to what some parser ends a boundary at or unescapes.
	boundaryParameter = regexp.MustCompile(`(?i)(boundary[^=;]*)="?([^[:^graph:]";,\\]{0,70})`)
	boundaryName      = regexp.MustCompile(`(?i)boundary\s*=`)
)

// boundaryStart is how the boundary starts for every parser. That is empty if they may disagree.
func boundaryStart(contentType string) string {
	all := boundaryParameter.FindAllStringSubmatchIndex(contentType, 2)
	if len(all) != 1 || len(boundaryName.FindAllStringIndex(contentType, 2)) != 1 { // Rack takes the last, even within another
		return ""
	}
	at := all[0]
	name, start := contentType[at[2]:at[3]], contentType[at[4]:at[5]]
	byPHP := strings.Index(contentType, "boundary") // which takes the next = for its own, and prefers lowercase
	if byPHP < 0 {
		byPHP = strings.Index(strings.ToLower(contentType), "boundary")
	}
	if len(name) != len("boundary") || byPHP != at[0] || strings.Contains(contentType, "=?") { // Tomcat decodes =?
		return ""
	}
	return start
}

// partScan finds MethodField in a multipart form. Parsers differ in where a part starts,
// so it takes every delimiter for a start, wherever that stands.
type partScan struct {
	to        *methodScan
	delimiter []byte
	foreign   bool // the charset is

	recent  []byte // the end of what came before, where a delimiter may have begun
	head    partHead
	inHead  bool
	inValue bool
	value   []byte
}

func (s *partScan) isInValue() bool { return s.inValue }

func (s *partScan) write(p []byte) {
	for len(p) > 0 {
		n, found := s.throughDelimiter(p)
		for i := 0; i < n && (s.inHead || s.inValue); i++ {
			s.next(p[i])
		}
		p = p[n:]
		switch {
		case !found:
		case s.inHead:
			s.head.restart()
		default:
			s.end()
			s.head, s.inHead = partHead{}, true
		}
	}
}

// throughDelimiter says how much of p there is up to the end of the next delimiter, or else all of it.
func (s *partScan) throughDelimiter(p []byte) (n int, found bool) {
	size, before := len(s.delimiter), len(s.recent)
	s.recent = append(s.recent, p[:min(len(p), size-1)]...)
	if at := bytes.Index(s.recent, s.delimiter); at >= 0 {
		n, found = at+size-before, true
	} else if at := bytes.Index(p, s.delimiter); at >= 0 {
		n, found = at+size, true
	} else {
		n = len(p)
	}
	s.recent = append(s.recent[:before], p[max(n-size+1, 0):n]...)
	s.recent = append(s.recent[:0], s.recent[max(len(s.recent)-size+1, 0):]...)
	return n, found
}

func (s *partScan) next(b byte) {
	switch {
	case s.inHead:
		ended := s.head.next(b)
		if s.head.mayHideMethod() || s.foreign && !isPlainASCII(b) {
			s.to.add(AnyMethod)
		}
		s.inHead, s.inValue = !ended, ended && (s.head.namesField || s.head.encodedName)
	case b == '\r' || b == '\n' || b == '-' || len(s.value) == maxMethod:
		s.end()
	default:
		s.value = append(s.value, b)
	}
}

// end ends a value.
func (s *partScan) end() {
	if method := methodOf(s.value); s.inValue && (s.head.namesField || method != AnyMethod) {
		s.to.add(method)
	}
	s.inValue, s.value = false, s.value[:0]
}
