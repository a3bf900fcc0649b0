package rules

import "regexp"

var secretName = regexp.MustCompile(`(?i)auth|cookie|credential|jwt|key|passw|pwd|secret|sess|sign|ticket|token`)

var passwordName = regexp.MustCompile(`(?i)passw|pwd|passphrase|(^|[._-])pass$`)

// SecretName reports whether a header or parameter with that name may hold a
// secret. It errs toward yes: a hash serves in every list that a value does.
func SecretName(name string) bool { return secretName.MatchString(name) }

// Secret reports whether the key's values may leave an instance only as hashes.
func (k Key) Secret() bool {
	source, name := k.Split()
	return source.spec().secret || SecretName(name)
}
