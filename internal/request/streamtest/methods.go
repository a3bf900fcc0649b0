package streamtest

import (
	"io"
	"strings"
	"time"
)

// The types of the posts.
const (
	Form      = "application/x-www-form-urlencoded"
	JSON      = "application/json"
	Multipart = "multipart/form-data; boundary=b"
)

// Part is one field of a Multipart body, which ends with LastPart.
func Part(name, value string) string {
	return "--b\r\nContent-Disposition: form-data; name=\"" + name + "\"\r\n\r\n" + value + "\r\n"
}

// LastPart ends a Multipart body.
const LastPart = "--b--\r\n"

// Post is a POST to a path whose DELETE refuses everyone with 403, and whose PUT has no rules.
type Post struct {
	Name, Type, Text string
	// Late follows Text after a pause, in a body of unknown length.
	Late   string
	Status int
}

// Body has a known length unless some of it is late.
func (p Post) Body() io.Reader {
	if p.Late == "" {
		return strings.NewReader(p.Text)
	}
	return io.MultiReader(strings.NewReader(p.Text), pause{}, strings.NewReader(p.Late))
}

// pause outlasts the brief wait for a body, even on a busy machine.
type pause struct{}

func (pause) Read([]byte) (int, error) {
	time.Sleep(time.Second)
	return 0, io.EOF
}

// Posts are those that a gateway and a guard must answer alike.
func Posts() []Post {
	pad := strings.Repeat("x", 1<<20+1)
	return []Post{
		{"JSON", JSON, `{"_method": "DELETE"}`, "", 403},
		{"no type", "", "_method=DELETE", "", 403},
		{"another charset", Form + "; charset=shift_jis", "_method=DELETE", "", 403},
		{"a malformed upload", Multipart, Part("_method", "DELETE"), "", 403},
		{"first in an upload", Multipart, Part("_method", "DELETE") + Part("f", pad) + LastPart, "", 403},
		{"first in a stream", Form, "_method=DELETE&", "a=1", 403},

		{"last in an upload", Multipart, Part("f", pad) + Part("_method", "DELETE") + LastPart, "", 400},
		{"last in a large form", Form, "a=" + pad + "&_method=DELETE", "", 400},
		{"last in large JSON", JSON, `{"a": "` + pad + `", "_method": "DELETE"}`, "", 400},
		{"late in a form", Form, "_method=DELET", "E", 400},
		{"late in JSON", JSON, `{"_method": `, `"DELETE"}`, 400},

		{"an upload", Multipart, Part("f", pad+"&_method=DELETE&") + LastPart, "", 200},
		{"an upload for a method with no rules", Multipart, Part("f", pad) + Part("_method", "PUT") + LastPart, "", 200},
		{"large JSON", JSON, `{"a": "` + pad + `", "b": {"_method": "DELETE"}}`, "", 200},
		{"slow JSON", JSON, `{"a": `, `1}`, 200},
		{"malformed JSON", JSON, `{"a": ]`, "", 200},
		{"a malformed form", Multipart, "--b\nContent-Disposition: name=f\n\n\x00\xff", "", 200},
	}
}
