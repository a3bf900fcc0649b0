// Package tree reads YAML and JSON into one kind of tree that remembers lines
// and the text of each value as it was written. Its limits bound the time and
// memory that any input can cost.
package tree

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The limits on a document.
const (
	MaxSize   = 8 << 20
	MaxDepth  = 32
	MaxValues = 1_000_000
	// MaxAliasBytes bounds what all YAML aliases together may expand to.
	MaxAliasBytes = 16 << 20
)

// Kind is the shape of a Node.
type Kind uint8

// The shapes.
const (
	Null Kind = iota
	Scalar
	List
	Object
)

// Node is one value. Numbers and booleans stay text until they are asked for.
type Node struct {
	Kind  Kind
	Line  int
	Key   string // set on the members of an object
	Text  string
	Items []Node
}

// Error is a fault in a document, kept as a format so that it can be
// translated. Line is 0 if it has no one place.
type Error struct {
	Line   int
	Format string
	Args   []any
}

func (e *Error) Error() string {
	return fmt.Sprintf(e.Format, e.Args...)
}

// Errorf returns an Error with no line.
func Errorf(format string, args ...any) error { return ErrorAt(0, format, args...) }

// ErrorAt returns an Error on a line.
func ErrorAt(line int, format string, args ...any) error { return &Error{line, format, args} }

func tooDeep(line int) error { return ErrorAt(line, "nested more than %d levels deep", MaxDepth) }

// Text returns a file as UTF-8 with no byte order mark, if it is within the limits.
func Text(data []byte) ([]byte, error) {
	if len(data) > MaxSize {
		return nil, ErrorAt(0, "the file is larger than the limit of %d MiB", MaxSize>>20)
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, ErrorAt(0, "the file is not text: %v", err)
	}
	line := 0
	for text := range bytes.Lines(data) {
		line++
		if !utf8.Valid(text) {
			return nil, ErrorAt(line, "not valid UTF-8; save the file in that encoding")
		}
		if bytes.IndexByte(text, 0) >= 0 {
			return nil, ErrorAt(line, "holds a NUL byte; save the file as UTF-8 text")
		}
	}
	if max(line, bytes.Count(data, []byte(",")), bytes.Count(data, []byte("- "))+bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{"))) > MaxValues {
		return nil, ErrorAt(0, "the file has more than the limit of %d lines or values", MaxValues)
	}
	return unfenced(data), nil
}

// unfenced drops the Markdown fence that comes along with a paste, and keeps line numbers.
func unfenced(data []byte) []byte {
	fence := []byte("```")
	inner, closed := bytes.CutSuffix(bytes.TrimRight(data, " \t\r\n"), fence)
	before, rest, opened := bytes.Cut(inner, fence)
	end := bytes.IndexByte(rest, '\n')
	if !closed || !opened || end < 0 || len(bytes.TrimSpace(before)) > 0 {
		return data
	}
	return slices.Concat(before, rest[end:])
}

// Parse returns the documents of a YAML or JSON file that are not empty. JSON may have comments.
func Parse(data []byte) ([]Node, error) {
	data, err := Text(data)
	if err != nil {
		return nil, err
	}
	preamble := leadingComments.Find(data)
	start := data[len(preamble):]
	if !bytes.HasPrefix(start, []byte("{")) && !bytes.HasPrefix(start, []byte("[")) {
		return parseYAML(data)
	}
	if len(preamble) > 0 {
		data = slices.Concat(blanked(preamble), start)
	}
	root, jsonErr := ParseJSON(data)
	if jsonErr == nil {
		return []Node{root}, nil
	}
	plain := uncommented(data)
	root, jsonErr = ParseJSON(plain)
	if jsonErr == nil {
		return []Node{root}, nil
	}
	// YAML's flow style opens with the same brackets.
	docs, err := parseYAML(data)
	if err != nil && bytes.HasPrefix(bytes.TrimLeft(plain, "{[ \t\r\n"), []byte(`"`)) {
		return nil, jsonErr
	}
	return docs, err
}

// Fold makes spellings of one word equal: maxWait, max-wait and MAX_WAIT.
func Fold(word string) string {
	word = strings.ToLower(word)
	if !strings.ContainsAny(word, "-_ ") {
		return word
	}
	return strings.Map(func(r rune) rune {
		if r == '-' || r == '_' || r == ' ' {
			return -1
		}
		return r
	}, word)
}

// Get returns the member with that key in any spelling, or nil. n may be nil.
func (n *Node) Get(key string) *Node {
	if n == nil || n.Kind != Object {
		return nil
	}
	key = Fold(key)
	for i := range n.Items {
		// The first letter rules out most members without the cost of folding them.
		if written := n.Items[i].Key; written != "" && key != "" && written[0]|0x20 == key[0]|0x20 && Fold(written) == key {
			return &n.Items[i]
		}
	}
	return nil
}

// Blank reports whether n is absent, null or only white space.
func (n *Node) Blank() bool {
	return n == nil || n.Kind == Null || n.Kind == Scalar && strings.TrimSpace(n.Text) == ""
}

// Each returns the items of a list, or a lone value as a list of one.
func (n *Node) Each() []Node {
	switch {
	case n.Blank():
		return nil
	case n.Kind == List:
		return n.Items
	}
	return []Node{*n}
}

// String describes the value for a message.
func (n *Node) String() string {
	switch n.Kind {
	case Scalar:
		return Quote(n.Text)
	case List:
		return "[...]"
	case Object:
		return "{...}"
	default:
		return "null"
	}
}

// Quote quotes a user's text for a message, cut short if it is long.
func Quote(text string) string {
	if utf8.RuneCountInString(text) > 80 {
		return fmt.Sprintf("%.80q...", text)
	}
	return strconv.Quote(text)
}

// Float reads a finite number, quoted or not.
func (n *Node) Float() (float64, error) {
	f, err := strconv.ParseFloat(strings.TrimSpace(n.Text), 64)
	if err != nil || math.IsNaN(f) || math.IsInf(f, 0) {
		return 0, Errorf("must be a number, not %s", n)
	}
	if f == 0 {
		return 0, nil // never -0
	}
	return f, nil
}

// Int reads a whole number, which may be written as 5.0 or 1e3.
func (n *Node) Int() (int64, error) {
	if i, err := strconv.ParseInt(strings.TrimSpace(n.Text), 10, 64); err == nil {
		return i, nil
	}
	f, err := n.Float()
	if err != nil || f != math.Trunc(f) || math.Abs(f) > 1<<53 {
		return 0, Errorf("must be a whole number, not %s", n)
	}
	return int64(f), nil
}

// Bool reads true or false in the words that YAML and HTML forms use.
func (n *Node) Bool() (bool, error) {
	switch Fold(n.Text) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, Errorf("must be true or false, not %s", n)
}
