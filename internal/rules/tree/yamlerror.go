package tree

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	"go.yaml.in/yaml/v4"
)

const strayColon = "mapping values are not allowed in this context"

// unfinished are the faults that show only later, so that they belong to the line where their construct began.
var unfinished = []string{
	"could not find expected ':'", "found unexpected end of stream", "found unexpected document indicator",
}

// unclosed are the faults within [...] and {...}.
var unclosed = []string{"did not find expected ',' or ']'", "did not find expected ',' or '}'"}

func yamlError(data []byte, err error) error {
	fault, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return err
	}
	line, cause := faultyLine(data, fault), fault.Message
	// The hints translate the library's words for the slips that rule files invite.
	switch cause {
	case "did not find expected alphabetic or numeric character":
		return ErrorAt(line, `not valid YAML: %s (put * and text that starts with it in quotes: "*")`, cause)
	case "did not find expected ',' or ']'":
		return ErrorAt(line, `not valid YAML: %s (close the [...], and put text with braces in quotes: "/order/{id}")`, cause)
	case "found character that cannot start any token":
		return ErrorAt(line, "not valid YAML: %s (indent with spaces, not tabs)", cause)
	case "did not find expected key", "did not find expected '-' indicator":
		return ErrorAt(line, "not valid YAML: %s (check this line's indentation)", cause)
	case strayColon:
		return ErrorAt(line, "not valid YAML: %s (check the indentation and the plain space after each colon, "+
			`and put text that holds ": " in quotes)`, cause)
	default:
		return ErrorAt(line, "not valid YAML: %s", cause)
	}
}

// faultyLine gives the line to mend, which may come before the one where the parser gave up.
func faultyLine(data []byte, fault *yaml.LoadError) int {
	lines := slices.Collect(bytes.Lines(data))
	stopped := min(fault.Mark.Line, len(lines))
	began := min(cmp.Or(fault.ContextMark.Line, stopped), stopped)
	switch {
	case stopped == 0:
		return 0
	case slices.Contains(unfinished, fault.Message):
		return began
	case slices.Contains(unclosed, fault.Message) && indent(lines[stopped-1]) <= keyColumn(lines[began-1]):
		// What follows an open bracket is indented further, unless the bracket was never closed.
		return began
	case fault.Message == strayColon && stopped > 1 && lacksItsColon(lines[stopped-2], lines[stopped-1]):
		return stopped - 1
	}
	return loneOddLine(lines[:stopped])
}

// loneOddLine gives the number of the last line, unless only one line is indented by an odd number of
// spaces. A block's first line sets its indentation, so if that is a space off, the parser stops at a later one.
func loneOddLine(lines [][]byte) int {
	last := len(lines)
	var odd []int
	for i, line := range lines {
		text := bytes.TrimSpace(line)
		if len(text) > 0 && text[0] != '#' && indent(line)%2 == 1 {
			odd = append(odd, i+1)
		}
	}
	if len(odd) != 1 {
		return last
	}
	// A line between them that is indented less has closed the odd line's block, which was sound then.
	for _, line := range lines[odd[0]:max(odd[0], last-1)] {
		if len(bytes.TrimSpace(line)) > 0 && indent(line) < indent(lines[odd[0]-1]) {
			return last
		}
	}
	return odd[0]
}

// lacksItsColon reports whether line stands where the first field of next's object belongs, but reads as text.
func lacksItsColon(line, next []byte) bool {
	text := bytes.TrimSpace(line)
	isField := bytes.Contains(text, []byte(": ")) || bytes.HasSuffix(text, []byte(":"))
	return len(text) > 0 && text[0] != '#' && !isField && keyColumn(line) == indent(next)
}

func indent(line []byte) int { return len(line) - len(bytes.TrimLeft(line, " ")) }

// keyColumn is indent, counting the dash of a list's item as a space.
func keyColumn(line []byte) int { return len(line) - len(bytes.TrimLeft(line, " -")) }
