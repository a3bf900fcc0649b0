package request

import (
	"bytes"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

const (
	// charsetField is how a form may name its own charset, says HTML.
	charsetField = "_charset_"
	// maxParts is Go's own bound on a multipart form.
	maxParts = 1000
)

var errBadForm = &Unreadable{http.StatusBadRequest, "The request's form is malformed, or can be read in several ways."}

// formPath splits user[name], user.name and items[0].sku into their names, without places in lists.
func formPath(name string) []string {
	steps := strings.FieldsFunc(name, func(r rune) bool { return r == '.' || r == '[' || r == ']' })
	if len(steps) == 0 {
		return nil
	}
	inner := slices.DeleteFunc(steps[1:], func(step string) bool { return strings.Trim(step, "0123456789") == "" })
	return steps[:1+len(inner)]
}

// isNamed reports whether a form's name stands for the field, and whether exactly. One that leads into the field is a problem.
func (s *fieldSearch) isNamed(name string) (named, exact bool) {
	name, _, _ = strings.Cut(name, "\x00")
	steps := formPath(name)
	rest := s.flat
	for i, step := range steps {
		rest, named = strings.CutPrefix(rest, looseName(step))
		switch {
		case !named:
			return false, false
		case rest == "" && i < len(steps)-1:
			s.fail(errFieldValue)
			return false, false
		}
	}
	named = named && rest == ""
	return named, named && strings.Join(steps, ".") == s.exact
}

// inForm searches a urlencoded form or a query. Only an exact one gives exact values.
func (s *fieldSearch) inForm(form string, exact bool) {
	for pair := range strings.SplitSeq(form, "&") {
		s.inPair(pair, exact)
		if !strings.Contains(pair, ";") {
			continue
		}
		for inner := range strings.SplitSeq(pair, ";") { // as older servers split
			s.inPair(inner, false)
		}
	}
}

// inUnlikelyForm searches bytes that were not meant as a form, but that an upstream may take for one.
func (s *fieldSearch) inUnlikelyForm(body []byte) { s.inForm(View(body), false) }

func (s *fieldSearch) inPair(pair string, exact bool) {
	escapedName, escapedValue, hasValue := strings.Cut(pair, "=")
	name, err := url.QueryUnescape(escapedName)
	if err != nil {
		name = unescapeLeniently(escapedName)
	}
	if name == charsetField && hasValue {
		s.useCharset(unescapeQuery(escapedValue))
	}
	named, isExact := s.isNamed(name)
	if !named {
		return
	}
	value, err := url.QueryUnescape(escapedValue)
	if err != nil {
		s.fail(errBadForm)
		return
	}
	s.add(value, exact && isExact)
}

var asciiEscape = regexp.MustCompile(`%(?:[uU]00)?[0-9a-fA-F]{2}`)

// unescapeLeniently decodes the escapes that it can, with ASP.NET's %u0041, and leaves the rest.
func unescapeLeniently(text string) string {
	return asciiEscape.ReplaceAllStringFunc(strings.ReplaceAll(text, "+", " "), func(escape string) string {
		return unescapeQuery("%" + escape[len(escape)-2:])
	})
}

// Parsers of multipart forms agree only on what browsers and common libraries write, so nothing else is taken.
var (
	plainMultipartType = regexp.MustCompile(
		`(?i)^multipart/form-data(?:; ?charset="?[\w-]+"?)?; ?boundary=(?:[\w'+.=-]+|"[\w'()+./:=?-]+")(?:; ?charset="?[\w-]+"?)?$`)
	plainDisposition = regexp.MustCompile(
		`(?i)^form-data; ?name=("[^"\\;=]*"|[\w.\[\]-]+)((?:; ?filename=(?:"[^"]*"|[^";\s]+))?(?:; ?filename\*=[^";\s]+)?)$`)
	nameParameter = regexp.MustCompile(`(?i)\bname\s*=`)
)

func (s *fieldSearch) inMultipart(body []byte, contentType string) {
	_, params, _ := mime.ParseMediaType(contentType) // the caller has parsed it
	delimiter := []byte("--" + params["boundary"])
	isPlain := plainMultipartType.MatchString(contentType) && strings.Count(strings.ToLower(contentType), "boundary=") == 1
	if !isPlain || !bytes.HasPrefix(bytes.TrimLeft(body, "\r\n"), delimiter) {
		s.fail(errBadForm)
		return
	}
	reader := multipart.NewReader(bytes.NewReader(body), params["boundary"])
	for parts := 0; s.problem == nil; parts++ {
		part, err := reader.NextRawPart()
		// A delimiter that starts no part here may start one for another parser.
		if errors.Is(err, io.EOF) && bytes.Count(body, delimiter) == parts+1 {
			return
		}
		if err != nil || parts == maxParts {
			s.fail(errBadForm)
			return
		}
		s.inPart(part)
	}
}

func (s *fieldSearch) inPart(part *multipart.Part) {
	disposition := plainDisposition.FindStringSubmatch(part.Header.Get("Content-Disposition"))
	if disposition == nil || nameParameter.MatchString(disposition[2]) || namesItselfAgain(part) {
		s.fail(errBadForm)
		return
	}
	name := strings.Trim(disposition[1], `"`)
	plainName := unescapeLeniently(name)
	named, exact := s.isNamed(plainName)
	if !named && name != charsetField {
		return
	}
	value, err := io.ReadAll(io.LimitReader(part, maxFieldValue+1))
	switch {
	case err != nil || !s.isPlainText(part):
		s.fail(errBadForm)
	case named:
		isFile := disposition[2] != ""
		s.add(string(value), exact && !isFile && name == plainName)
	default:
		s.useCharset(string(value))
	}
}

// namesItselfAgain reports whether a part has a second name, in any header: some parsers search them all.
func namesItselfAgain(part *multipart.Part) bool {
	for header, values := range part.Header {
		mentions := func(value string) bool { return strings.Contains(strings.ToLower(header+value), "content-disposition") }
		if len(values) > 1 || header != "Content-Disposition" && slices.ContainsFunc(values, mentions) {
			return true
		}
	}
	return false
}

// isPlainText reports whether a part's bytes are its value.
func (s *fieldSearch) isPlainText(part *multipart.Part) bool {
	if contentType := part.Header.Get("Content-Type"); contentType != "" {
		media, params, err := mime.ParseMediaType(contentType)
		if err != nil || media != "text/plain" {
			return false
		}
		s.useCharset(params["charset"])
	}
	encoding := strings.ToLower(part.Header.Get("Content-Transfer-Encoding"))
	return slices.Contains([]string{"", "7bit", "8bit", "binary"}, encoding)
}
