package request

import (
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// The combining accents of Latin, Greek and Cyrillic letters. Other scripts' marks tell words apart.
const firstAccent, lastAccent = '\u0300', '\u036f'

// PlainValue is the one spelling of a body field's value. A login trims a name and a database's collation ignores
// its case and accents, while a parser of numbers takes 007 for 7: all such spellings reach the same row.
func PlainValue(value string) string {
	plain := strings.TrimSpace(strings.Map(func(r rune) rune {
		isUnseen := unicode.IsControl(r) || r > unicode.MaxASCII && unicode.Is(unicode.Cf, r)
		if isUnseen || r >= firstAccent && r <= lastAccent {
			return -1
		}
		return foldRune(r)
	}, norm.NFKD.String(value)))
	return plainNumber(plain)
}

// decimal has an exponent short enough to work out.
var decimal = regexp.MustCompile(`^([+-]?(?:\d+\.?\d*|\.\d+))(?:[eE]([+-]?)0*(\d{1,4}))?$`)

// maxExponent is enough to undo the zeros of the longest value.
const maxExponent = maxFieldValue + 64

// plainNumber returns text that is no number as it is.
func plainNumber(text string) string {
	if text == "" || len(text) > maxFieldValue || !strings.ContainsAny(text[:1], "0123456789+-.#") {
		return text
	}
	if text[0] != '0' && strings.Trim(text, "0123456789") == "" {
		return text
	}
	for _, prefix := range []string{"0x", "#"} { // as Spring binds a form's numbers
		digits, isHex := strings.CutPrefix(text, prefix)
		if value, err := strconv.ParseInt(digits, 16, 64); isHex && err == nil {
			return strconv.FormatInt(value, 10)
		}
	}
	parts := decimal.FindStringSubmatch(text)
	if parts == nil {
		return text
	}
	exponent, _ := strconv.Atoi(parts[3]) // zero if there is none
	if exponent > maxExponent {
		return text
	}
	value, ok := new(big.Rat).SetString(parts[1] + "e" + parts[2] + strconv.Itoa(exponent))
	if !ok {
		return text
	}
	digits, _ := value.FloatPrec() // a decimal has an exact one
	return value.FloatString(digits)
}
