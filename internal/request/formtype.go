package request

import "strings"

// IsFormType reports whether a Content-Type is that of a form. Rack ends the type at a comma too, so only its start counts.
func IsFormType(contentType string) bool {
	startsWith := func(media string) bool {
		return len(contentType) >= len(media) && strings.EqualFold(contentType[:len(media)], media)
	}
	return startsWith(formType) || startsWith(multipartType)
}
