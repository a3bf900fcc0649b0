package request

import (
	"bytes"
	"strings"
)

const (
	// maxPlainHead is under the length at which PHP breaks a line in two.
	maxPlainHead = 4 << 10
	dispositions = "content-disposition:"
)

// partHead reads the header of one part, as far as any parser takes it to go, for a name that some parser reads as MethodField.
type partHead struct {
	namesField bool
	// encodedName is set by a name that Tomcat would decode. Only its value tells whether it may be MethodField.
	encodedName bool
	// irregular is set if parsers may disagree on where the header ends, and so on the value.
	irregular bool
	// spliced is set by a NUL in a Content-Disposition: PHP drops the rest of that line, and joins the next to it.
	spliced bool

	size, lines   int
	last          [4]byte                 // the last bytes
	words         [len(dispositions)]byte // the same in lowercase, and without white space
	inDisposition bool
	inName        bool
	name          nameMatch
}

func (h *partHead) mayHideMethod() bool {
	return h.spliced || h.irregular && (h.namesField || h.encodedName)
}

// restart is for a delimiter within the header, where another may start.
func (h *partHead) restart() {
	h.irregular = h.irregular || h.lines > 0
	h.lines = 0
}

// next reports whether b ends the header.
func (h *partHead) next(b byte) (ended bool) {
	afterReturn := h.endsWith("\r")
	h.last = [4]byte{h.last[1], h.last[2], h.last[3], b}
	h.size++
	h.irregular = h.irregular || afterReturn != (b == '\n') || b == 0 || h.size > maxPlainHead
	h.spliced = h.spliced || b == 0 && h.inDisposition
	if h.inName {
		h.nextOfName(b)
	}
	if b > ' ' {
		h.nextOfWords(b)
	}
	if b != '\n' {
		return false
	}
	h.lines++
	if isEmptyLine := h.endsWith("\n\n") || h.endsWith("\n\r\n"); isEmptyLine {
		h.inDisposition = false
	}
	return h.endsWith("\r\n\r\n") && h.lines > 2 // Rack reads on past an empty first line
}

func (h *partHead) endsWith(text string) bool { return string(h.last[len(h.last)-len(text):]) == text }

func (h *partHead) nextOfWords(b byte) {
	copy(h.words[:], h.words[1:])
	h.words[len(h.words)-1] = lowerASCII(b)
	if b != ':' && b != '=' && b != '*' && b != '?' {
		return
	}
	follows := func(text string) bool { return bytes.HasSuffix(h.words[:], []byte(text)) }
	isName := func(then string) bool { return follows("name"+then) && !follows(";filename"+then) }
	switch {
	case follows(dispositions):
		h.inDisposition = true
	case isName("="), follows("content-id:"): // Rack's name for a part that has no other
		h.inName, h.name = true, nameMatch{}
	case h.inDisposition && (isName("*") || isName(`="=?`) || isName("==?")):
		h.encodedName = true
	}
}

// nextOfName passes over quotes, escapes and folds.
func (h *partHead) nextOfName(b byte) {
	const escape = 0x1b // of ISO-2022-JP, in which Rack may decode a name
	switch {
	case h.name.isMethodField():
		h.namesField = h.namesField || b <= ' ' || strings.IndexByte(`"'\;,:/()<>?=[]`, b) >= 0
		h.inName = false
	case b == escape:
		h.namesField = true
	case b > ' ' && strings.IndexByte(`"'\=`, b) < 0:
		h.name.next(b)
		h.inName = !h.name.settled
	}
}
