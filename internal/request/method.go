package request

import (
	"bytes"
	"io"
	"slices"
	"strings"
)

const (
	// MethodField is how a POST asks Rails, Laravel, Symfony or Spring to take it for another method.
	MethodField = "_method"
	// AnyMethod stands for a method that is named in a way that only the upstream can tell.
	AnyMethod = "*"
)

// Streamed is a Bodied whose body may still be on its way, and goes on through the Held.
type Streamed interface {
	Bodied
	// Length is that of the body, or negative if it is not known.
	Length() int64
	// Unread is Body without reading any more of it.
	Unread() *Held
}

// MayNameMethod reports whether some framework looks for MethodField in the body of a POST with those Content-Types.
func MayNameMethod(r Bodied, types *Values) bool {
	if streamed, ok := r.(Streamed); ok && streamed.Length() == 0 {
		return false
	}
	isRead := func(contentType string) bool {
		contentType = strings.TrimSpace(contentType) // HTTP/2 keeps the spaces that HTTP/1.1 drops
		return contentType == "" || isFormType(contentType) || isJSONType(contentType)
	}
	return len(types.Exact) == 0 || slices.ContainsFunc(types.Exact, isRead) || slices.ContainsFunc(types.Alike, isRead)
}

func isFormType(contentType string) bool {
	return hasPrefixFold(contentType, formType) || isMultipartType(contentType)
}

// isMultipartType has the types that Rack parses. It ends one at a comma too, so only the start counts.
func isMultipartType(contentType string) bool {
	return hasPrefixFold(contentType, multipartType) ||
		hasPrefixFold(contentType, "multipart/mixed") || hasPrefixFold(contentType, "multipart/related")
}

// isJSONType looks anywhere in the header, as Laravel does.
func isJSONType(contentType string) bool {
	return strings.Contains(contentType, "/json") || strings.Contains(contentType, "+json")
}

func hasPrefixFold(text, prefix string) bool {
	return len(text) >= len(prefix) && strings.EqualFold(text[:len(prefix)], prefix)
}

// BodyMethods is what a body says of its method, as far as it could be read ahead.
type BodyMethods struct {
	Named []string

	types      []string
	unfinished *Held
}

// ReadMethods reads a body ahead for the methods that it names. It waits as needed says, which is
// for other rules on the body, or longer if the method decides on rules that are enforced.
func ReadMethods(r Bodied, needed Wait, enforced bool) BodyMethods {
	var v Values
	v.ReadHeader(r, "Content-Type")
	if len(v.Exact) == 0 {
		v.Add("") // which Rack reads as a form
	}
	m := BodyMethods{types: slices.Concat(v.Exact, v.Alike)}
	streamed, isStreamed := r.(Streamed)
	var held *Held
	if isStreamed {
		held = m.readAhead(streamed, needed, enforced)
	} else {
		held = r.Body(needed)
	}
	if held == nil { // some other code may have parsed the form
		v.reset()
		v.AddQuery(r.RawQuery(), MethodField)
		return BodyMethods{Named: v.Exact}
	}
	scan := newMethodScan(m.types)
	body, problem := held.Bytes()
	switch {
	case problem == nil:
		_, _ = scan.Write(body)
		scan.end()
		m.Named = m.inPacked(r, body)
	case isStreamed:
		_, _ = scan.Write(body)
		m.unfinished = held
	default:
		_, _ = io.Copy(scan, held) // from memory
		scan.end()
	}
	m.Named = append(m.Named, scan.methods...)
	return m
}

// readAhead reads no more than the start of a body, unless other rules need all of it.
func (m *BodyMethods) readAhead(r Streamed, needed Wait, enforced bool) *Held {
	if needed == Strictly || needed == Patiently && r.Length() <= MaxBody {
		return r.Body(needed)
	}
	held := r.Unread()
	switch {
	case held == nil:
	case enforced && m.isWorthWaitingFor(held.source):
		held.readStart(Patiently)
	default:
		held.readStart(Briefly)
	}
	return held
}

// isWorthWaitingFor is false for what may be a stream, whose sender goes on only once it is
// answered, and for a large body that the upstream may yet refuse unsent.
func (m *BodyMethods) isWorthWaitingFor(body Source) bool {
	if body.Length < 0 || body.Length > MaxBody && body.Ask != nil {
		return false
	}
	return body.Length <= startSize || slices.ContainsFunc(m.types, isFormType)
}

// inPacked is for a server that unpacks a body for its framework, which none of them does itself.
func (m *BodyMethods) inPacked(r Request, body []byte) []string {
	encoding, _ := soleHeader(r, "Content-Encoding")
	if encoding == "" {
		return nil
	}
	unpacker, problem := openPacked(bytes.NewReader(body), strings.ToLower(encoding))
	if problem != nil {
		return nil
	}
	scan := newMethodScan(m.types)
	_, _ = io.CopyN(scan, unpacker, MaxBody) // what came before an error counts
	scan.end()
	return scan.methods
}

// IsUnfinished reports whether the rest of the body may name more.
func (m *BodyMethods) IsUnfinished() bool { return m.unfinished != nil }

// Watch has an unfinished body fail with ErrLateMethod, in place of passing on a method that is forbidden.
// forbiddenBy names the rule that forbids one, if any, and must name one for AnyMethod. It is called by whoever reads the body.
func (m *BodyMethods) Watch(forbiddenBy func(method string) (rule string)) {
	m.unfinished.watch = &methodWatch{read: m.unfinished.replay, scan: newMethodScan(m.types), forbiddenBy: forbiddenBy}
}
