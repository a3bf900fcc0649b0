package rules

import (
	"errors"
	"reflect"
	"testing"
)

const corsRoute = "name: n\ndesc: d\nmatch: {paths: /a}\nupstreams: http://a\ncors: "

func TestCORSIsReadAsPeopleWriteIt(t *testing.T) {
	rule, err := ParseRule(KindRoute, []byte(corsRoute+"{origins: ['HTTPS://Shop.example/', 'http://localhost:*'], methods: put}"))
	if err != nil {
		t.Fatal(err)
	}
	want := CORS{Origins: []string{"https://shop.example", "http://localhost:*"}, Methods: []string{"PUT"}}
	if got := rule.(*Route).CORS; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestCORSProblemsNameTheField(t *testing.T) {
	for cors, want := range map[string]string{
		"{methods: GET}":                       "cors.origins",
		"{origins: shop.example}":              "cors.origins",
		"{origins: 'https://a/b'}":             "cors.origins",
		"{origins: '*', credentials: true}":    "cors.origins",
		"{origins: '*', methods: 'GET, PUT'}":  "cors.methods",
		"{origins: '*', headers: 'a b'}":       "cors.headers",
		"{origins: '*', exposeHeaders: 'a b'}": "cors.exposeHeaders",
		"{origins: '*', maxAge: 0s}":           "cors.maxAge",
	} {
		_, err := ParseRule(KindRoute, []byte(corsRoute+cors))
		if got, _ := errors.AsType[Problems](err); len(got) != 1 || got[0].Field != want {
			t.Errorf("%s: got %v, want one problem with %s", cors, err, want)
		}
	}
}

func TestARefusalCannotSetFramingHeaders(t *testing.T) {
	_, err := ParseRule(KindLimit, []byte("{name: n, desc: d, resource: r, threshold: 1, refusal: {headers: {Content-Length: 1}}}"))
	if got, _ := errors.AsType[Problems](err); len(got) != 1 || got[0].Field != "refusal.headers" {
		t.Errorf("got %v, want one problem with refusal.headers", err)
	}
}
