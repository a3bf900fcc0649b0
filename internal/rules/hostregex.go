package rules

import "strings"

var hostWildcards = strings.NewReplacer(
	"**.", `(?:.*\.)?`,
	".**", `(?:\..*)?`,
	"**", ".*",
	"*", "[^.]*",
	".", `\.`,
	"[", `\[`,
	"]", `\]`,
)

// HostRegex is a host with wildcards as a regular expression: * stays within a label, ** is any number of them.
func HostRegex(host string) string { return hostWildcards.Replace(host) }
