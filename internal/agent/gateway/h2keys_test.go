package gateway

import (
	"net/http"
	"reflect"
	"testing"
)

func TestEverySpellingOfAFieldHasOneKeyInHTTP2(t *testing.T) {
	got := http.Header{"Content-Type": nil}
	fields{
		{"ratelimit", "upstream's"}, {"set-cookie", "a"}, {"RateLimit", "ours"}, {"content-type", "text/plain"},
		{"RATELIMIT", "third"}, {"Set-Cookie", "b"}, {"X-Empty", ""},
	}.addTo(got, h2Key)
	want := http.Header{
		"ratelimit": {"upstream's", "ours", "third"}, "set-cookie": {"a", "b"}, "Content-Type": {"text/plain"}, "x-empty": {""},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
