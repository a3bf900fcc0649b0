package tree

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

type jsonReader struct {
	decoder *jsontext.Decoder
	data    []byte
	offset  int64 // how far lines have been counted
	line    int
	pending []Node // items of the lists and objects that are still open
}

// ParseJSON reads strict JSON from what Text returned.
func ParseJSON(data []byte) (Node, error) {
	r := jsonReader{
		decoder: jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true)),
		data:    data,
		line:    1,
	}
	root, err := r.value()
	if err == nil {
		if _, err = r.decoder.ReadToken(); errors.Is(err, io.EOF) {
			return root, nil
		}
		return Node{}, ErrorAt(r.lineAt(r.decoder.InputOffset()), "not valid JSON: more text follows the closing bracket")
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return Node{}, ErrorAt(r.lineAt(syntax.ByteOffset), "not valid JSON: %v", syntax.Err)
	}
	return Node{}, err
}

const comment = `//.*|/\*(?s:.*?)\*/`

var (
	leadingComments = regexp.MustCompile(`\A(?:\s|#.*|` + comment + `)*`)
	// Strings are matched so that what looks like a comment within one is passed over.
	stringOrComment = regexp.MustCompile(`"(?:[^"\\\n]|\\.)*"?|` + comment + `|/\*(?s:.*)`)
)

// uncommented drops the comments that editors allow in JSON. Lines keep their numbers.
func uncommented(data []byte) []byte {
	return stringOrComment.ReplaceAllFunc(data, func(token []byte) []byte {
		if token[0] == '"' {
			return token
		}
		return blanked(token)
	})
}

// blanked gives white space with as many lines as text has.
func blanked(text []byte) []byte {
	return append([]byte(" "), bytes.Repeat([]byte("\n"), bytes.Count(text, []byte("\n")))...)
}

func (r *jsonReader) lineAt(offset int64) int {
	if offset > r.offset {
		r.line += bytes.Count(r.data[r.offset:offset], []byte("\n"))
		r.offset = offset
	}
	return r.line
}

func (r *jsonReader) value() (Node, error) {
	token, err := r.decoder.ReadToken()
	if err != nil {
		return Node{}, err
	}
	n := Node{Line: r.lineAt(r.decoder.InputOffset())}
	switch token.Kind() {
	case 'n':
	case '[':
		n.Kind = List
		n.Items, err = r.items(']')
	case '{':
		n.Kind = Object
		n.Items, err = r.items('}')
	default:
		n.Kind, n.Text = Scalar, token.String()
	}
	return n, err
}

func (r *jsonReader) items(end jsontext.Kind) ([]Node, error) {
	if r.decoder.StackDepth() > MaxDepth {
		return nil, tooDeep(r.line)
	}
	first := len(r.pending)
	for r.decoder.PeekKind() != end {
		var key string
		if end == '}' {
			token, err := r.decoder.ReadToken()
			if err != nil {
				return nil, err
			}
			key = token.String()
		}
		item, err := r.value()
		if err != nil {
			return nil, err
		}
		item.Key = key
		r.pending = append(r.pending, item)
	}
	items := slices.Clone(r.pending[first:])
	r.pending = r.pending[:first]
	_, err := r.decoder.ReadToken()
	return items, err
}
