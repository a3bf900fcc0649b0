package web

import (
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-gateway/sluice/internal/api"
	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/fault"
)

// params reads a query or form, and keeps the first error.
type params struct {
	url.Values
	err error
}

func (p *params) fail(name, format string, args ...any) {
	if p.err == nil {
		p.err = fault.Field(name, format, args...).WithKind(fault.Malformed)
	}
}

func (p *params) text(name string) string { return strings.TrimSpace(p.Get(name)) }

// number reads a whole number from least up.
func (p *params) number(name string, least, absent int64) int64 {
	text := p.text(name)
	if text == "" {
		return absent
	}
	n, err := strconv.ParseInt(text, 10, 53)
	if err != nil || n < least {
		p.fail(name, "%q is not a whole number from %d up", text, least)
	}
	return n
}

func (p *params) flag(name string) bool {
	if !p.Has(name) {
		return false
	}
	set, err := strconv.ParseBool(p.text(name))
	if err != nil {
		p.fail(name, "%q is neither true nor false", p.text(name))
	}
	return set
}

func (p *params) time(name string, absent time.Time) time.Time {
	text := p.text(name)
	if text == "" {
		return absent
	}
	// The + of a zone offset arrives as a space unless it was escaped.
	t, ok := record.ParseZonedTime(strings.ReplaceAll(text, " ", "+"))
	if !ok {
		p.fail(name, "%q is not an RFC 3339 time such as 2030-11-11T12:00:00Z", text)
	}
	return t
}

// readParams reads a request's path and query into a struct that declares them; see api.Param.
func readParams[Params any](r *http.Request) (Params, error) {
	return readParamsFrom[Params](r, r.URL.Query())
}

// readParamsFrom is readParams with values in place of the query.
func readParamsFrom[Params any](r *http.Request, values url.Values) (Params, error) {
	var declared Params
	fields := reflect.ValueOf(&declared).Elem()
	query := params{Values: values}
	for _, p := range api.ParamsOf(fields.Type()) {
		target := fields.FieldByIndex(p.Index).Addr().Interface()
		if p.InPath {
			readPathParam(r, p, target)
		} else {
			query.read(p, target)
		}
	}
	return declared, query.err
}

func readPathParam(r *http.Request, param api.Param, target any) {
	if id, ok := target.(*int64); ok {
		*id = pathID(r, param.Name)
		return
	}
	*target.(*string) = pathValue(r, param.Name)
}

// pathID gives 0, which nothing has as its ID, for what is not a number.
func pathID(r *http.Request, name string) int64 {
	id, _ := strconv.ParseInt(pathValue(r, name), 10, 64)
	return id
}

func planOf(r *http.Request) int64 { return pathID(r, "id") }

func alertID(r *http.Request) int64 { return pathID(r, "id") }

// read sets target to a parameter. A pointer stays nil for one that is absent and has no default.
func (p *params) read(param api.Param, target any) {
	given := p.text(param.Name) != ""
	switch target := target.(type) {
	case *string:
		*target = p.text(param.Name)
		if param.Exact {
			*target = p.Get(param.Name)
		}
	case *bool:
		*target = p.flag(param.Name)
	case *int64:
		*target = p.number(param.Name, param.Least, param.Default)
	case **int64:
		if given || param.Default != 0 {
			*target = new(p.number(param.Name, param.Least, param.Default))
		}
	case *time.Time:
		*target = p.time(param.Name, time.Time{})
	case **time.Time:
		if given {
			*target = new(p.time(param.Name, time.Time{}))
		}
	default:
		panic(fmt.Sprintf("the parameter %s has a type that api.Param does not allow", param.Name))
	}
}

// orElse returns what was given, if anything was.
func orElse[T any](given *T, absent T) T {
	if given == nil {
		return absent
	}
	return *given
}

// pageSize is how many items a page lists.
const pageSize = 50
