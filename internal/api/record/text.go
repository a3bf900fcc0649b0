package record

import (
	"regexp"
	"unicode/utf8"
)

// Text returns a test for text that matches pattern whole, in at most longest characters.
// A count within the pattern, such as {1,500}, would cost each process megabytes.
func Text(pattern string, longest int) func(string) bool {
	whole := regexp.MustCompile("^(?:" + pattern + ")$")
	return func(text string) bool { return utf8.RuneCountInString(text) <= longest && whole.MatchString(text) }
}

// IsTitle tests what a person has called an alert, a plan or a token. Emoji need the joiner.
var IsTitle = Text(`[\PC\x{200D}]+`, 100)
