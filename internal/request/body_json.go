package request

import (
	"bytes"
	"errors"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// maxSearchDepth is how deep the way to a field may lead, through lists within lists.
const maxSearchDepth = 64

var errBadJSON = &Unreadable{http.StatusBadRequest, "The request's body is not valid JSON."}

// jsonPlace is what is left of a field's name, in each spelling, at some value of a document.
type jsonPlace struct {
	exact, loose string
	isExact      bool // every name on the way was
}

// inJSON takes only strict JSON: what lenient parsers make of the rest cannot be told.
func (s *fieldSearch) inJSON(text []byte) {
	// The second option is for half of a surrogate pair, which JavaScript writes when it cuts a string.
	d := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if !utf8.Valid(text) || d.PeekKind() == '"' { // some frameworks parse a string once more
		s.fail(errBadJSON)
		return
	}
	if err := s.inValue(d, jsonPlace{s.exact, s.loose, true}); err != nil {
		s.fail(errBadJSON)
		return
	}
	if _, err := d.ReadToken(); !errors.Is(err, io.EOF) {
		s.fail(errBadJSON)
	}
}

func (s *fieldSearch) inValue(d *jsontext.Decoder, at jsonPlace) error {
	if d.StackDepth() > maxSearchDepth {
		return errBadJSON
	}
	token, err := d.ReadToken()
	if err != nil {
		return err
	}
	isField := at.loose == ""
	switch kind := token.Kind(); {
	case kind == '[':
		return eachUntil(d, ']', func() error { return s.inValue(d, at) })
	case kind == '{' && isField:
		s.fail(errFieldValue)
		return errFieldValue
	case kind == '{':
		return eachUntil(d, '}', func() error { return s.inMember(d, at) })
	case !isField:
	case kind == 'n':
		s.add("", at.isExact)
	case kind == '0':
		s.addNumber(token.String(), at.isExact)
	default:
		s.add(token.String(), at.isExact)
	}
	return nil
}

// eachUntil reads the rest of a list or an object.
func eachUntil(d *jsontext.Decoder, end jsontext.Kind, read func() error) error {
	for d.PeekKind() != end {
		if err := read(); err != nil {
			return err
		}
	}
	_, err := d.ReadToken()
	return err
}

func (s *fieldSearch) inMember(d *jsontext.Decoder, at jsonPlace) error {
	token, err := d.ReadToken()
	if err != nil {
		return err
	}
	name := token.String()
	loose, leadsOn := cutStep(at.loose, looseName(name))
	if !leadsOn {
		return d.SkipValue()
	}
	exact, isExact := cutStep(at.exact, name)
	return s.inValue(d, jsonPlace{exact, loose, at.isExact && isExact})
}

// cutStep returns what follows name in a dotted path, if that starts with it.
func cutStep(path, name string) (rest string, ok bool) {
	rest, ok = strings.CutPrefix(path, name)
	if !ok || rest == "" {
		return "", ok
	}
	return strings.CutPrefix(rest, ".")
}

// addNumber also takes the whole part of a fraction, which is what Jackson gives a field that wants an integer.
func (s *fieldSearch) addNumber(number string, exact bool) {
	isNew := s.add(number, exact)
	if !isNew || !strings.ContainsAny(number, ".eE") {
		return
	}
	value, err := strconv.ParseFloat(number, 64)
	if err != nil {
		return
	}
	whole := strconv.FormatFloat(math.Trunc(value), 'f', 0, 64)
	if plainNumber(whole) != plainNumber(number) {
		s.add(whole, false)
	}
}
