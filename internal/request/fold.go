package request

import (
	"unicode"
	"unicode/utf8"
)

func lowerASCII(c byte) byte {
	if c >= 'A' && c <= 'Z' {
		return c + 'a' - 'A'
	}
	return c
}

// foldRune goes through the capital, as Java does, to which a dotless ı is an i.
func foldRune(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }

// AppendFolded writes text in lower case. Bytes that are not UTF-8 stay as they are.
func AppendFolded(to []byte, text string) []byte {
	for i := 0; i < len(text); {
		if text[i] < utf8.RuneSelf {
			to = append(to, lowerASCII(text[i]))
			i++
			continue
		}
		r, size := utf8.DecodeRuneInString(text[i:])
		if size == 1 {
			to = append(to, text[i])
		} else {
			to = utf8.AppendRune(to, foldRune(r))
		}
		i += size
	}
	return to
}

// Fold is text in lower case.
func Fold(text string) string { return string(AppendFolded(nil, text)) }

// FoldsTo reports whether Fold(text) is folded.
func FoldsTo(text, folded string) bool {
	var buffer [64]byte
	return string(AppendFolded(buffer[:0], text)) == folded
}
