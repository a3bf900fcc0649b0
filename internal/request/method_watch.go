package request

import (
	"errors"
	"io"
	"net/http"
	"sync/atomic"
)

// ErrLateMethod ends a body that names a method after the request was decided without that method's rules.
var ErrLateMethod = &Unreadable{http.StatusBadRequest,
	"The request's body has _method too late for the rules of that method. Send it in the query, or in X-HTTP-Method-Override."}

// maxWithheld is more than any one method takes, however it is escaped.
const maxWithheld = 1 << 10

// methodWatch passes a body on until it names a method that is forbidden.
type methodWatch struct {
	read        func([]byte) (int, error)
	scan        *methodScan
	forbiddenBy func(method string) (rule string)

	withheld []byte // scanned, and not yet passed on
	ended    error
	cut      atomic.Value // the rule's name
}

// Read gives no part of a method until it has seen all of it, as an upstream may act on a form that breaks off.
func (w *methodWatch) Read(p []byte) (int, error) {
	var n int
	if len(w.withheld) > 0 {
		n = copy(p, w.withheld)
		w.withheld = w.withheld[n:]
	} else if w.ended == nil {
		n = w.scanNext(p)
		w.readPastValue()
	}
	switch {
	case w.cutOffBy() != "":
		w.withheld = nil
		return 0, ErrLateMethod
	case w.scan.isInValue(): // the body broke off there
		w.withheld = nil
		return 0, w.ended
	case len(w.withheld) > 0:
		return n, nil
	}
	return n, w.ended
}

func (w *methodWatch) readPastValue() {
	for w.ended == nil && w.scan.isInValue() {
		next := make([]byte, 1)
		w.withheld = append(w.withheld, next[:w.scanNext(next)]...)
		if len(w.withheld) > maxWithheld {
			w.check(AnyMethod)
		}
	}
}

func (w *methodWatch) scanNext(p []byte) (n int) {
	n, w.ended = w.read(p)
	_, _ = w.scan.Write(p[:n])
	if errors.Is(w.ended, io.EOF) {
		w.scan.end()
	}
	for _, method := range w.scan.methods {
		w.check(method)
	}
	w.scan.methods = w.scan.methods[:0]
	return n
}

// check cuts the body off if the method is forbidden.
func (w *methodWatch) check(method string) {
	if rule := w.forbiddenBy(method); rule != "" {
		w.ended = ErrLateMethod
		w.cut.Store(rule)
	}
}

func (w *methodWatch) cutOffBy() string {
	rule, _ := w.cut.Load().(string)
	return rule
}
