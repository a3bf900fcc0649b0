package engine

import (
	"slices"
	"strings"

	"github.com/sluice-gateway/sluice/internal/request"
)

// Some upstreams ignore a path's letter case, and some decode a cookie's percent
// escapes; request.PlainValue says the like of a body's fields. So a key's spellings share
// one count, and a deny list takes them all.

func (p keyPart) hasSpellings() bool {
	return p.source == fromPath || p.source == fromCookie || p.source == fromBody
}

func (k key) hasSpellings() bool { return slices.ContainsFunc(k, keyPart.hasSpellings) }

// canonical is the one spelling of a value of k. It holds until the next is asked for.
func (c *Call) canonical(k key, value string) string {
	if !k.hasSpellings() {
		return value
	}
	c.spelling = k.appendCanonical(c.spelling[:0], value)
	return request.View(c.spelling)
}

func (k key) appendCanonical(to []byte, value string) []byte {
	for i := range k {
		part := value
		if i < len(k)-1 {
			part = value[:partLength(value)]
		}
		value = value[len(part):]
		switch k[i].source {
		case fromPath:
			to = request.AppendFolded(to, part)
		case fromCookie:
			to = appendUnescaped(to, part, len(k) > 1)
		case fromBody:
			to = appendPlainValue(to, part, i < len(k)-1)
		default:
			to = append(to, part...)
		}
	}
	return to
}

func appendPlainValue(to []byte, part string, hasComma bool) []byte {
	if !hasComma {
		return append(to, request.PlainValue(part)...)
	}
	to = append(to, request.PlainValue(strings.TrimSuffix(part, ","))...)
	return append(to, ',')
}

// partLength is that of the first of a key's parts, with its comma.
func partLength(value string) int {
	for i := 0; i < len(value); i++ {
		switch value[i] {
		case '\\':
			i++
		case ',':
			return i + 1
		}
	}
	return len(value)
}

// appendUnescaped decodes percent escapes. In a part of a longer key, it guards the commas that this brings out.
func appendUnescaped(to []byte, text string, isPart bool) []byte {
	for {
		percent := strings.IndexByte(text, '%')
		if percent < 0 {
			return append(to, text...)
		}
		to = append(to, text[:percent]...)
		text = text[percent:]
		c := request.Escaped(text)
		if c == 0 {
			to = append(to, '%')
			text = text[1:]
			continue
		}
		if isPart && (c == ',' || c == '\\') {
			to = append(to, '\\')
		}
		to = append(to, c)
		text = text[request.EscapeLength:]
	}
}
