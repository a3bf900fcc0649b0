package gateway

import "net/http"

// These make the keys of an http.Header. Each is given a name that it may change and keep.

// h2Key is a field's key in a header that net/http is to send. All spellings of a name have the same.
// It is in lower case, as on the wire, or net/http would allocate to make it so.
func h2Key(name []byte) string {
	for i, c := range name {
		if 'A' <= c && c <= 'Z' {
			name[i] += 'a' - 'A'
		}
	}
	switch string(name) { // net/http and the gateway look these up
	case "connection", "content-encoding", "content-length", "content-type", "date",
		"expect", "trailer", "transfer-encoding", "upgrade", "user-agent":
		return canonicalKey(name)
	}
	return view(name)
}

func canonicalKey(name []byte) string { return http.CanonicalHeaderKey(view(name)) }

func h2TrailerKey(name []byte) string { return http.TrailerPrefix + canonicalKey(name) }
