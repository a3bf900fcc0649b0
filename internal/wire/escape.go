package wire

import (
	"bytes"
	"fmt"
	"unicode/utf16"
	"unicode/utf8"
)

func isWide(r rune) bool { return utf8.RuneLen(r) == utf8.UTFMax }

// HasWide reports whether text has a character of four bytes, such as an emoji.
// Nacos's MySQL schema is in the three-byte utf8, and cannot store one.
func HasWide(text []byte) bool {
	// Such a character starts with one of five bytes, which are far quicker to look for.
	for first := byte(0xF0); first <= 0xF4; first++ {
		if bytes.IndexByte(text, first) >= 0 {
			return bytes.ContainsFunc(text, isWide)
		}
	}
	return false
}

// EscapeWide returns the same JSON, with each character of four bytes written as a pair of \u escapes.
func EscapeWide(document []byte) []byte {
	if !HasWide(document) {
		return document
	}
	escaped := make([]byte, 0, len(document))
	for _, r := range string(document) {
		if isWide(r) {
			high, low := utf16.EncodeRune(r)
			escaped = fmt.Appendf(escaped, `\u%04x\u%04x`, high, low)
		} else {
			escaped = utf8.AppendRune(escaped, r)
		}
	}
	return escaped
}
