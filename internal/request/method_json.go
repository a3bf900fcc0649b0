package request

import (
	"bytes"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// maxQuoted has room for a method that is all escapes.
const maxQuoted = maxMethod * len(`\u0000`)

// jsonScan finds MethodField as Laravel does: a string, in the outermost object.
// A decoder would hold each string whole, and stop at faults that PHP's may pass.
type jsonScan struct {
	to *methodScan

	done     bool
	depth    int
	inString bool
	escaped  bool   // the last byte was a backslash that starts an escape
	quoted   []byte // the start of a string of the outermost object
	isValue  bool   // that string follows a colon
	isMethod bool   // the last name was MethodField
}

// Unfinished JSON names nothing.
func (*jsonScan) isInValue() bool { return false }
func (*jsonScan) end()            {}

func (j *jsonScan) write(p []byte) {
	for len(p) > 0 && !j.done {
		if j.inString {
			p = j.readString(p)
			continue
		}
		j.next(p[0])
		p = p[1:]
	}
}

func (j *jsonScan) next(b byte) {
	if j.depth == 0 && b != '{' {
		j.done = strings.IndexByte(jsonSpace, b) < 0
		return
	}
	switch b {
	case '"':
		j.inString, j.quoted = true, append(j.quoted[:0], b)
	case '{', '[':
		j.depth++
	case '}', ']':
		j.depth--
		j.done = j.depth == 0
	case ':', ',':
		j.isValue = b == ':'
	}
}

// readString returns what follows the string, if that ends in p.
func (j *jsonScan) readString(p []byte) []byte {
	n := 0
	for ; n < len(p) && j.inString; n++ {
		j.inString = p[n] != '"' || j.escaped
		j.escaped = p[n] == '\\' && !j.escaped
	}
	if j.depth == 1 && (j.isMethod || !j.isValue) {
		j.quoted = append(j.quoted, p[:min(n, maxQuoted-len(j.quoted))]...)
		if !j.inString {
			j.endString()
		}
	}
	return p[n:]
}

func (j *jsonScan) endString() {
	text := bytes.TrimSuffix(j.quoted[1:], []byte(`"`))
	if bytes.IndexByte(text, '\\') >= 0 {
		text, _ = jsontext.AppendUnquote(nil, j.quoted) // of a long one, the start will do
	}
	if j.isValue {
		j.to.add(methodOf(text[:min(len(text), maxMethod)]))
	} else {
		j.isMethod = string(text) == MethodField
	}
}
