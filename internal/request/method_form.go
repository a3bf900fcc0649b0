package request

import (
	"bytes"
	"encoding/hex"
)

// formScan finds MethodField in a urlencoded form.
type formScan struct {
	to      *methodScan
	foreign bool // the charset is

	name     nameMatch
	pastName bool
	value    []byte
	escape   []byte // a % and the digit after it, until the second comes
}

func (f *formScan) isInValue() bool {
	return f.pastName && f.name.isMethodField() && len(f.value) < maxMethod
}

func (f *formScan) write(p []byte) {
	for len(p) > 0 {
		isOther := !f.name.isMethodField() && (f.pastName || f.name.settled)
		if isOther && !f.foreign {
			end := bytes.IndexByte(p, '&')
			if end < 0 {
				return
			}
			p = p[end:]
		}
		f.next(p[0])
		p = p[1:]
	}
}

func (f *formScan) next(b byte) {
	if len(f.escape) > 0 && isHexDigit(b) {
		if f.escape = append(f.escape, b); len(f.escape) == len("%00") {
			var decoded [1]byte
			_, _ = hex.Decode(decoded[:], f.escape[1:]) // both are digits
			f.escape = f.escape[:0]
			f.take(decoded[0])
		}
		return
	}
	f.takeBrokenEscape()
	switch {
	case b == '&':
		f.end()
	case b == '=' && !f.pastName:
		f.pastName = true
	case b == '%':
		f.escape = append(f.escape, b)
	case b == '+':
		f.take(' ')
	default:
		f.take(b)
	}
}

func isHexDigit(b byte) bool {
	return b >= '0' && b <= '9' || lowerASCII(b) >= 'a' && lowerASCII(b) <= 'f'
}

// takeBrokenEscape leaves it as it is, as PHP does.
func (f *formScan) takeBrokenEscape() {
	for _, b := range f.escape {
		f.take(b)
	}
	f.escape = f.escape[:0]
}

// take takes a byte of a name or a value, decoded.
func (f *formScan) take(b byte) {
	if f.foreign && !isPlainASCII(b) {
		f.to.add(AnyMethod)
	}
	switch {
	case !f.pastName:
		f.name.next(b)
	case f.isInValue():
		if f.value = append(f.value, b); len(f.value) == maxMethod {
			f.to.add(methodOf(f.value))
		}
	}
}

// end ends a pair.
func (f *formScan) end() {
	f.takeBrokenEscape()
	if f.isInValue() {
		f.to.add(methodOf(f.value))
	}
	f.name, f.pastName, f.value = nameMatch{}, false, f.value[:0]
}

// isEscapedMethodField reports whether a name in a query is MethodField, as PHP or Rack read it.
func isEscapedMethodField(name string) bool {
	var f formScan
	for i := 0; i < len(name) && !f.name.settled; i++ {
		f.next(name[i])
	}
	return f.name.isMethodField()
}
