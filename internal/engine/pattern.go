package engine

import (
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/sluice-gateway/sluice/internal/request"
)

// pattern matches a plain path: by Ant segments, or else by one regex.
type pattern struct {
	segments  []segment
	literal   bool // but for a last **, so that reaching it in an index is a match
	regex     *expression
	prefix    string     // that every match of regex starts with
	spellings *spellings // of a route's Ant pattern
	lowercase bool       // has no capital letter, so case makes no difference for a path that has none
}

type segmentKind uint8

const (
	literalSegment segmentKind = iota
	anySegment                 // * or {name}
	globSegment                // anything else within one segment
	manySegments               // ** or {*name}
)

type segment struct {
	kind   segmentKind
	text   string // the literal, the variable's name, or the literal start of a glob
	folded string // text in lower case
	glob   *expression
	names  map[string]int // the glob's group for each variable
}

// wholly compiles a valid regex so that it must match all of a text.
func wholly(regex string) *regexp.Regexp {
	re, err := regexp.Compile(`^(?s:` + regex + `)$`)
	if err != nil { // valid alone, so it ends within a \Q
		return regexp.MustCompile(`^(?s:` + regex + `\E)$`)
	}
	return re
}

// expression is a regex for all of a text. Its form that ignores letter case is compiled when first needed.
type expression struct {
	*regexp.Regexp
	anyCase func() *regexp.Regexp
}

func newExpression(regex string) *expression {
	return &expression{wholly(regex), sync.OnceValue(func() *regexp.Regexp { return wholly("(?i)" + regex) })}
}

func regexPattern(regex string) *pattern {
	p := &pattern{regex: newExpression(regex), lowercase: request.FoldsTo(regex, regex)}
	if unanchored, err := regexp.Compile(strings.TrimPrefix(regex, "^")); err == nil {
		p.prefix, _ = unanchored.LiteralPrefix()
	}
	return p
}

func antPattern(text string) *pattern {
	p := &pattern{literal: !strings.ContainsAny(strings.TrimSuffix(text, "/**"), "*?{")}
	p.lowercase = request.FoldsTo(text, text) && !strings.Contains(text, "%")
	for part := range strings.SplitSeq(text, "/") {
		if part != "" {
			s := parseSegment(part)
			s.folded = request.Fold(s.text)
			p.segments = append(p.segments, s)
		}
	}
	return p
}

func parseSegment(text string) segment {
	special := strings.IndexAny(text, "*?{")
	switch {
	case special < 0:
		return segment{kind: literalSegment, text: plainLiteral(text)}
	case text == "**":
		return segment{kind: manySegments}
	case text == "*":
		return segment{kind: anySegment}
	case strings.HasPrefix(text, "{*"):
		return segment{kind: manySegments, text: text[2 : len(text)-1]}
	case text[0] == '{' && strings.IndexAny(text, ":}") == len(text)-1:
		return segment{kind: anySegment, text: text[1 : len(text)-1]}
	}
	return parseGlob(text, plainLiteral(text[:special]))
}

// plainLiteral lets a pattern be written as a browser shows the path, or as it sends it.
func plainLiteral(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return strings.ReplaceAll(plain, "/", "%2F")
	}
	return text
}

func parseGlob(text, start string) segment {
	var regex strings.Builder
	var names []string
	for text != "" {
		length := 1
		switch text[0] {
		case '*':
			regex.WriteString(".*")
		case '?':
			regex.WriteString(".")
		case '{':
			length = variableLength(text)
			name, constraint, constrained := strings.Cut(text[1:length-1], ":")
			if !constrained {
				constraint = ".+"
			}
			regex.WriteString("(?P<" + groupName(len(names)) + ">" + constraint + ")")
			names = append(names, name)
		default:
			length = strings.IndexAny(text, "*?{")
			if length < 0 {
				length = len(text)
			}
			regex.WriteString(regexp.QuoteMeta(plainLiteral(text[:length])))
		}
		text = text[length:]
	}
	s := segment{kind: globSegment, text: start, glob: newExpression(regex.String()), names: map[string]int{}}
	for i, name := range names {
		s.names[name] = s.glob.SubexpIndex(groupName(i))
	}
	return s
}

// groupName stands in for a variable's name, which may hold what a group's may not.
func groupName(i int) string { return "sluice" + strconv.Itoa(i) }

// variableLength is that of the {variable} that a valid text starts with, whose regex may hold braces.
func variableLength(text string) int {
	depth := 0
	for i := 0; ; i++ {
		switch text[i] {
		case '\\':
			i++
		case '{':
			depth++
		case '}':
			depth--
			if depth == 0 {
				return i + 1
			}
		}
	}
}

// match reports whether path matches, with or without its trailing slash, and
// gives the variable called want.
func (p *pattern) match(path, want string, anyCase bool) (value string, ok bool) {
	value, ok = p.matchExactly(strings.TrimSuffix(path, "/"), want, anyCase)
	if ok || !strings.HasSuffix(path, "/") {
		return value, ok
	}
	return p.matchExactly(path, want, anyCase)
}

func (p *pattern) matchExactly(path, want string, anyCase bool) (value string, ok bool) {
	if p.regex != nil {
		return p.regex.submatch(path, p.regex.SubexpIndex(want), anyCase)
	}
	// On a mismatch the latest ** takes one more segment. No earlier one needs to.
	retry, retryPath := -1, ""
	for i := 0; i < len(p.segments) || path != ""; {
		if i < len(p.segments) && p.segments[i].kind == manySegments {
			i++
			if i == len(p.segments) {
				if want != "" && p.segments[i-1].text == want {
					value = path
				}
				return value, true
			}
			retry, retryPath = i, path
			continue
		}
		if i < len(p.segments) && path != "" {
			text, rest := request.CutSegment(path)
			matches := p.segments[i].match(text, want, &value, anyCase)
			if matches {
				i++
				path = rest
				continue
			}
		}
		if retry < 0 || retryPath == "" {
			return "", false
		}
		_, retryPath = request.CutSegment(retryPath)
		i, path = retry, retryPath
	}
	return value, true
}

// match also sets value, if the segment has the variable called want.
func (s *segment) match(text, want string, value *string, anyCase bool) bool {
	switch s.kind {
	case literalSegment:
		return text == s.text || (anyCase && request.FoldsTo(text, s.folded))
	case anySegment:
		if want != "" && s.text == want {
			*value = text
		}
		return text != "" || s.text == ""
	default:
		found, ok := s.glob.submatch(text, s.names[want], anyCase)
		if found != "" {
			*value = found
		}
		return ok
	}
}

// submatch matches text, and gives the group with that number if it is above zero.
func (e *expression) submatch(text string, group int, anyCase bool) (string, bool) {
	re := e.Regexp
	if anyCase {
		re = e.anyCase()
	}
	if group <= 0 {
		return "", re.MatchString(text)
	}
	groups := re.FindStringSubmatch(text)
	if groups == nil {
		return "", false
	}
	return groups[group], true
}
