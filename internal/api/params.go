package api

import (
	"fmt"
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// Param is one field of a call's parameters, as its tags declare it. The field is a string, a bool, an int64 or a time.Time,
// or a pointer to one of the last two where zero is not the same as absent.
type Param struct {
	reflect.StructField
	Name    string // from the tag path or query
	InPath  bool
	Exact   bool  // exact:"true" keeps the spaces around a string
	Least   int64 // min:"1"
	Default int64 // default:"50"
}

// ParamsOf lists the parameters that a struct declares.
func ParamsOf(t reflect.Type) []Param {
	var all []Param
	for _, field := range reflect.VisibleFields(t) {
		if field.Anonymous {
			continue
		}
		p := Param{StructField: field, Exact: field.Tag.Get("exact") == "true"}
		p.Name, p.InPath = field.Tag.Lookup("path")
		if !p.InPath {
			p.Name = field.Tag.Get("query")
		}
		p.Least, _ = strconv.ParseInt(field.Tag.Get("min"), 10, 64) // 0 without the tag
		p.Default, _ = strconv.ParseInt(field.Tag.Get("default"), 10, 64)
		all = append(all, p)
	}
	return all
}

// URL returns the call's path and query. Zero values are left out of the query.
func (c Call[Params, _, _]) URL(params Params) string {
	path, query := Prefix+c.Path, url.Values{}
	for _, p := range ParamsOf(c.Params) {
		value := reflect.ValueOf(params).FieldByIndex(p.Index)
		if p.InPath {
			path = strings.Replace(path, "{"+p.Name+"}", url.PathEscape(paramText(value)), 1)
		} else if !value.IsZero() {
			query.Set(p.Name, paramText(value))
		}
	}
	if len(query) == 0 {
		return path
	}
	return path + "?" + query.Encode()
}

func paramText(field reflect.Value) string {
	value := reflect.Indirect(field).Interface()
	if t, ok := value.(time.Time); ok {
		return t.Format(time.RFC3339Nano)
	}
	return fmt.Sprint(value)
}

// OfApp names the app that a call is about.
type OfApp struct {
	App string `path:"app"`
}

// ByID names a plan, an alert or a token.
type ByID struct {
	ID int64 `path:"id"`
}

// ByName names a user or a channel.
type ByName struct {
	Name string `path:"name"`
}

// Paging asks for a part of a list that has the newest first.
type Paging struct {
	Before int64 `query:"before" doc:"The last version of the page before, or the audit's next."`
	Limit  int64 `query:"limit" min:"1" default:"50" doc:"500 at most."`
}
