package request

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxMethod is longer than any method, so what is cut to this length is none that a rule lists.
const maxMethod = 64

// methodScan finds the methods that a body names, piece by piece and in bounded memory. Unlike a Field
// it refuses nothing: the frameworks read what they can of a malformed body, so it does too.
type methodScan struct {
	syntaxes []syntaxScan
	methods  []string
}

// syntaxScan reads a body in one syntax.
type syntaxScan interface {
	write(p []byte)
	// end says that the body is whole.
	end()
	// isInValue reports whether the body would name a method if it ended here.
	isInValue() bool
}

// newMethodScan reads a body in each syntax that one of its Content-Types stands for.
func newMethodScan(types []string) *methodScan {
	s := new(methodScan)
	var isForm, isJSON bool
	var parts *partScan
	foreign := slices.ContainsFunc(types, hasForeignCharset)
	for _, contentType := range types {
		contentType = strings.TrimSpace(contentType)
		isJSON = isJSON || isJSONType(contentType)
		if !isMultipartType(contentType) {
			isForm = isForm || contentType == "" || isFormType(contentType)
			continue
		}
		boundary := boundaryStart(contentType)
		isForm = isForm || boundary == "" // Rack's reading of a type with none
		if parts != nil {
			boundary = ""
		}
		parts = &partScan{to: s, delimiter: []byte("--" + boundary), foreign: foreign}
	}
	if isForm {
		s.syntaxes = append(s.syntaxes, &formScan{to: s, foreign: foreign})
	}
	if isJSON {
		s.syntaxes = append(s.syntaxes, &jsonScan{to: s})
	}
	if parts != nil {
		s.syntaxes = append(s.syntaxes, parts)
	}
	return s
}

// Write never fails.
func (s *methodScan) Write(p []byte) (int, error) {
	for _, syntax := range s.syntaxes {
		syntax.write(p)
	}
	return len(p), nil
}

func (s *methodScan) end() {
	for _, syntax := range s.syntaxes {
		syntax.end()
	}
}

func (s *methodScan) isInValue() bool { return slices.ContainsFunc(s.syntaxes, syntaxScan.isInValue) }

// methodOf is empty for a value that is no word. What is not even text may be any word in another charset.
func methodOf(value []byte) string {
	text := strings.TrimSpace(string(value))
	if !utf8.ValidString(text) && len(value) < maxMethod || strings.ContainsFunc(text, unicode.IsControl) {
		return AnyMethod
	}
	method := strings.ToUpper(text)
	if strings.ContainsFunc(method, func(r rune) bool { return (r < 'A' || r > 'Z') && r != '-' }) {
		return ""
	}
	return method
}

func (s *methodScan) add(method string) {
	if len(s.methods) >= MaxValues {
		method = AnyMethod
	}
	if method != "" && !slices.Contains(s.methods, method) {
		s.methods = append(s.methods, method)
	}
}

var (
	charsetParameter = regexp.MustCompile(`(?i)charset\s*=\s*"?([^";\s]*)`)
	// asciiCharset has those in which no bytes but ASCII's spell MethodField.
	asciiCharset = regexp.MustCompile(`(?i)^(utf-?8|(us-)?ascii|iso[-_]?8859[-_]\d+|latin-?\d|(windows-|cp)(125\d|874|932|936|31j)|` +
		`gb(k|2312|18030)|big5|shift[-_]jis|sjis|euc-(jp|kr)|koi8-[ru]|tis-620)$`)
)

// hasForeignCharset reports whether a type names a charset such as UTF-16 or EBCDIC, in which a servlet would decode a form.
func hasForeignCharset(contentType string) bool {
	return slices.ContainsFunc(charsetParameter.FindAllStringSubmatch(contentType, -1),
		func(match []string) bool { return !asciiCharset.MatchString(match[1]) })
}

// isPlainASCII is false for some byte of MethodField in every charset that spells it otherwise.
func isPlainASCII(b byte) bool { return b >= ' ' && b <= '~' || b == '\r' || b == '\n' }

// nameMatch tells whether a form's name is MethodField, byte by byte. PHP drops spaces
// before a name, reads a dot as an underscore and ends it at a NUL. Rack 2 drops brackets around it.
type nameMatch struct {
	matched int
	settled bool // no further byte matters
}

func (m *nameMatch) isMethodField() bool { return m.matched == len(MethodField) }

func (m *nameMatch) next(b byte) {
	switch isWhole := m.isMethodField(); {
	case m.settled, m.matched == 0 && (b == ' ' || b == '[' || b == ']'), isWhole && b == ']':
	case isWhole && b == 0:
		m.settled = true
	case !isWhole && (b == MethodField[m.matched] || m.matched == 0 && b == '.'):
		m.matched++
	default:
		*m = nameMatch{settled: true}
	}
}
