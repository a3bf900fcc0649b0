package request

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"io"
	"mime"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// Bodied is a Request whose body a rule can read.
type Bodied interface {
	Request
	// Body reads the body ahead, if it has not yet, and returns nil if there is none.
	Body(Wait) *Held
	// RawQuery is the query as it was sent.
	RawQuery() string
}

// Wait says what becomes of a body that is slow to come.
type Wait uint8

// The waits.
const (
	// Briefly gives it up for missing after ShadowWait, and does not ask a client for it. The request goes on with it unharmed.
	Briefly Wait = iota
	// Patiently gives it up after BodyWithin, and leaves it unharmed too.
	Patiently
	// Strictly gives it up after BodyWithin, and the body may be lost.
	Strictly
)

func (w Wait) longest() time.Duration {
	if w == Briefly {
		return ShadowWait
	}
	return BodyWithin
}

const (
	// MaxValues of one key leaves room for a batch of IDs, and bounds the counts that one request can touch.
	MaxValues = 100
	// maxFieldValue is ample for a name or an ID, and bounds the work of telling its spellings apart.
	maxFieldValue = 1 << 10
)

var (
	errBodyType     = &Unreadable{http.StatusUnsupportedMediaType, "The request's body must be JSON or a form, and have one Content-Type."}
	errBodyCharset  = &Unreadable{http.StatusUnsupportedMediaType, "The request's body must be in UTF-8."}
	errBodyEncoding = &Unreadable{http.StatusUnsupportedMediaType, "The request's body has a Content-Encoding that cannot be read."}
	errFieldValue   = &Unreadable{http.StatusBadRequest, "A field of the request's body must be a number, or UTF-8 text of up to 1 KiB."}
)

const (
	formType      = "application/x-www-form-urlencoded"
	multipartType = "multipart/form-data"
	byteOrderMark = "\ufeff"
	jsonSpace     = " \t\r\n"
)

// Field names a field of a body. Dots lead into objects, and lists on the way are searched whole.
type Field struct {
	exact string
	loose string // as looseName writes it
	flat  string // the same without dots, which PHP reads as underscores
}

// NewField takes a name such as user.name.
func NewField(name string) *Field {
	exact := strings.Join(formPath(name), ".")
	loose := looseName(exact)
	return &Field{exact: exact, loose: loose, flat: strings.ReplaceAll(loose, ".", "")}
}

// looseName drops what some upstream ignores in a name: Go and .NET letter case, fastjson _ and -, PHP spaces and all after a NUL.
func looseName(name string) string {
	name, _, _ = strings.Cut(name, "\x00")
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || r == ' ' {
			return -1
		}
		return foldRune(r)
	}, name)
}

// fieldSearch gathers the values of one field in one request.
type fieldSearch struct {
	*Field
	found     Values
	asciiOnly bool // the charset agrees with UTF-8 no further
	problem   *Unreadable
}

// Read returns every value that an upstream may find for the field, or else why that cannot be told.
// It stops at one more than MaxValues. The values share no memory with the request.
func (f *Field) Read(r Bodied, wait Wait) (Values, *Unreadable) {
	s := fieldSearch{Field: f}
	s.inBody(r, wait)
	s.inForm(r.RawQuery(), false) // servlets, Rails and Go's FormValue look in both
	if s.asciiOnly && slices.ContainsFunc(slices.Concat(s.found.Exact, s.found.Alike), isBeyondASCII) {
		s.fail(errBodyCharset)
	}
	if s.problem != nil {
		return Values{}, s.problem
	}
	return s.found, nil
}

func isBeyondASCII(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
}

// fail keeps the first problem. That may be nil.
func (s *fieldSearch) fail(problem *Unreadable) {
	if s.problem == nil {
		s.problem = problem
	}
}

// add reports whether the value is new, and there was room for it.
func (s *fieldSearch) add(value string, exact bool) bool {
	list := &s.found.Alike
	if exact {
		list = &s.found.Exact
	}
	switch {
	case len(value) > maxFieldValue || !utf8.ValidString(value):
		s.fail(errFieldValue)
	case len(*list) <= MaxValues && !slices.Contains(*list, value):
		*list = append(*list, strings.Clone(value))
		return true
	}
	return false
}

// soleHeader returns false if the header is repeated with another value.
func soleHeader(r Request, name string) (string, bool) {
	var v Values
	v.ReadHeader(r, name)
	differs := func(value string) bool { return value != v.First() }
	return v.First(), !slices.ContainsFunc(v.Exact, differs) && !slices.ContainsFunc(v.Alike, differs)
}

func (s *fieldSearch) inBody(r Bodied, wait Wait) {
	contentType, oneType := soleHeader(r, "Content-Type")
	if strings.HasPrefix(contentType, "application/grpc") { // which may be a stream that waits for an answer
		s.fail(errBodyType)
		return
	}
	held := r.Body(wait)
	if held == nil || held.problem == errBodySlow && wait == Briefly {
		return
	}
	body, problem := held.Bytes()
	if problem != nil || len(body) == 0 {
		s.fail(problem)
		return
	}
	media, params, err := mime.ParseMediaType(contentType)
	if !oneType || err != nil && contentType != "" {
		s.fail(errBodyType)
		return
	}
	s.useCharset(params["charset"])
	encoding, oneEncoding := soleHeader(r, "Content-Encoding")
	switch encoding = strings.ToLower(encoding); {
	case oneEncoding && (encoding == "" || encoding == "identity"):
		s.inContent(body, media, contentType)
	case !oneEncoding || media == multipartType:
		s.fail(errBodyEncoding)
	default:
		s.inPacked(body, encoding, media)
	}
}

func (s *fieldSearch) useCharset(name string) {
	switch strings.ToLower(name) {
	case "", "utf-8", "utf8":
	case "us-ascii", "iso-8859-1", "windows-1252": // which Java's clients name by default
		s.asciiOnly = true
	default:
		s.fail(errBodyCharset)
	}
}

// inContent reads JSON whatever the type says, as many handlers do.
func (s *fieldSearch) inContent(body []byte, media, contentType string) {
	text := bytes.TrimLeft(bytes.TrimPrefix(body, []byte(byteOrderMark)), jsonSpace)
	if len(text) == 0 {
		return
	}
	startsAsJSON := text[0] == '{' || text[0] == '['
	switch {
	case media == multipartType:
		s.inMultipart(body, contentType)
	case media == formType && startsAsJSON: // as curl sends JSON by default
		s.inJSON(text)
		s.inUnlikelyForm(body)
	case media == formType && mayHideJSON(text):
		s.fail(errBodyBroken)
	case media == formType:
		s.inForm(View(text), true)
	case startsAsJSON || strings.HasSuffix(media, "/json") || strings.HasSuffix(media, "+json"):
		s.inJSON(text)
	default:
		s.fail(errBodyType)
	}
}

// mayHideJSON reports whether text starts as JSON in UTF-16 does, or with what lenient parsers skip before JSON.
func mayHideJSON(text []byte) bool {
	first, _ := utf8.DecodeRune(text)
	isWide := len(text) > 1 && text[1] == 0
	return isWide || first < ' ' || first == utf8.RuneError || strings.ContainsRune("/#)"+byteOrderMark, first)
}

func (s *fieldSearch) inPacked(packed []byte, encoding, media string) {
	source := bytes.NewReader(packed)
	unpacker, problem := openPacked(source, encoding)
	if problem != nil {
		s.fail(problem)
		return
	}
	unpacked := Hold(unpacker, -1)
	defer unpacked.Release()
	body, problem := unpacked.Bytes()
	s.fail(problem)
	if source.Len() > 0 { // a second stream, which some upstreams read and some do not
		s.fail(errBodyBroken)
	}
	if s.problem != nil {
		return
	}
	s.inContent(body, media, "")
	if media == formType { // to an upstream that does not unpack, a comment in gzip's header is part of the form
		s.inUnlikelyForm(packed)
	}
}

func openPacked(source io.Reader, encoding string) (io.Reader, *Unreadable) {
	switch encoding {
	case "gzip", "x-gzip":
		unpacker, err := gzip.NewReader(source)
		if err != nil {
			return nil, errBodyBroken
		}
		unpacker.Multistream(false)
		return unpacker, nil
	case "deflate":
		unpacker, err := zlib.NewReader(source)
		if err != nil {
			return nil, errBodyBroken
		}
		return unpacker, nil
	}
	return nil, errBodyEncoding
}
