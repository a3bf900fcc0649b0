package request

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"mime/multipart"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/sluice-gateway/sluice/internal/request/streamtest"
)

const (
	asForm  = streamtest.Form
	asJSON  = streamtest.JSON
	asParts = streamtest.Multipart
)

func partWith(head, value string) string {
	return "--b\r\n" + head + "\r\n\r\n" + value + "\r\n" + streamtest.LastPart
}

func disposed(parameters, value string) string {
	return partWith("Content-Disposition: form-data; "+parameters, value)
}

var methodCases = []struct{ contentType, body, want string }{
	{asForm, "a=1&_method=delete&_method=PUT", "DELETE PUT"},
	{asForm, "%5f%6Dethod=%44ELETE&a=%", "DELETE"},
	{asForm, "++.method=DELETE", "DELETE"},
	{asForm, "_method%00%zz=DELETE", "DELETE"},
	{asForm, "[_method]]=DELETE", "DELETE"},
	{asForm, "_method=opt%C4%B1ons", "OPTIONS"},
	{asForm, "_method=DELETE\x00", "*"},
	{asForm, "payment_method=a&_method_id=b&a[_method]=c&_METHOD=d&e=_method=f&_method=&_method=1+2", ""},
	{"", "_method=DELETE", "DELETE"},
	{" " + asForm + ",text/plain", "_method=DELETE", "DELETE"},
	{asForm + "; charset=gbk", "a=%D6%D0", ""},
	{asForm + "; charset=utf-16", "a=b+c%21", ""},
	{asForm + "; charset=IBM037", "m%94%85%A3%88%96%84=%D7%E4%E3", "*"},
	{asForm + "; a=/json", `{"_method": "PUT", "a": "&_method=DELETE&"}`, "DELETE PUT"},

	{asJSON, ` {"a": ["\\", {"b": "\""}], "\u005fmethod" : "\u0064elete"}`, "DELETE"},
	{"application/vnd.api+json", `{"_method": "PUT", "_method": "DELETE"}`, "PUT DELETE"},
	{asJSON, `{"a": {"_method": "A"}, "b": "_method", "c": "D", "_method": ["E"], "_method": null, "f": "G", "\"_method": "H"}`, ""},
	{asJSON, `[{"_method": "DELETE"}]`, ""},
	{asJSON, `{} {"_method": "DELETE"}`, ""},

	{asParts, disposed(`name="_method"`, "delete"), "DELETE"},
	{asParts, disposed(`name=_method[`, "DELETE"), "DELETE"},
	{asParts, disposed(`NAME='.method'`, "DELETE"), "DELETE"},
	{asParts, disposed(`name="_me\thod"`, "DELETE"), "DELETE"},
	{asParts, disposed("name=_me\r\nthod", "DELETE"), "DELETE"},
	{asParts, disposed(`a="file"name=_method`, "DELETE"), "DELETE"},
	{asParts, disposed(`name*=utf-8''%5Fmethod`, "DELETE"), "DELETE"},
	{asParts, disposed(`name="=?utf-8?B?X21ldGhvZA==?="`, "DELETE"), "DELETE"},
	{asParts, disposed("name=_me\x00x\r\nthod", "DELETE"), "*"},
	{asParts, disposed("name=_method\r\nA: "+strings.Repeat("a", 5117)+"\r\nDELETE", ""), "*"},
	{asParts, partWith("Content-ID: _method", "DELETE"), "DELETE"},
	{asParts, partWith("\r\nContent-ID: _method", "DELETE"), "DELETE"},
	{asParts, "--b\nContent-Disposition: name=_method\n\nDELETE", "*"},
	{asParts, disposed(`name="f"; filename="_method"; filename*=utf-8''a`, "DELETE"), ""},
	{asParts, disposed(`name="=?utf-8?B?5paH5Lu2?="; filename=a`, "\x89PNG"), ""},
	{asParts, disposed(`name="_method_id"`, "DELETE"), ""},
	{asParts, disposed(`name="f"`, "--c\r\nContent-Disposition: form-data; name=\"_method\"\r\n\r\nDELETE\r\n--c--"), ""},
	{"multipart/mixed; boundary=b", disposed("name=_method", "DELETE"), "DELETE"},
	{"multipart/form-data; boundary=a; boundary =b", disposed("name=_method", "DELETE"), "DELETE"},
	{"multipart/form-data; BOUNDARY=aboundary; a=b", disposed("name=_method", "DELETE"), "DELETE"},
	{"multipart/form-data; boundary=aboundary=b", disposed("name=_method", "DELETE"), "DELETE"},
	{"multipart/form-data; boundary=*****", "--*****\r\nContent-ID: f\r\n\r\n&_method=DELETE&<!-- -->\n<a name=_method>", ""},
	{`multipart/form-data; boundary="/a:b"`, "--/a:b\r\nContent-ID: _method\r\n\r\nPUT\r\n&_method=DELETE", "PUT"},
	{"multipart/form-data", "_method=DELETE", "DELETE"},
}

// scanned gives a body to a scan in pieces of that size.
func scanned(contentType, body string, size int) []string {
	scan := newMethodScan([]string{contentType})
	for piece := range slices.Chunk([]byte(body), size) {
		_, _ = scan.Write(piece)
	}
	scan.end()
	return scan.methods
}

func TestTheMethodsThatABodyNames(t *testing.T) {
	for _, c := range methodCases {
		if got := strings.Join(scanned(c.contentType, c.body, MaxBody), " "); got != c.want {
			t.Errorf("%s: %.200q names %q, want %q", c.contentType, c.body, got, c.want)
		}
	}
}

// inMemory is a request whose body does not stream, as those of explain and /check.
type inMemory struct {
	None
	header map[string]string
	body   string
}

func (m inMemory) HeaderValues(name string, to *Values) { to.Add(m.header[name]) }
func (inMemory) RawQuery() string                       { return "" }

func (m inMemory) Body(Wait) *Held {
	held := Hold(strings.NewReader(m.body), int64(len(m.body)))
	held.Release()
	return held
}

func TestABodyInMemoryIsReadForItsMethodIfLargeOrPacked(t *testing.T) {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, _ = io.WriteString(packer, "_method=DELETE")
	_ = packer.Close()
	for encoding, body := range map[string]string{"": strings.Repeat("x", MaxBody) + "&_method=DELETE", "gzip": packed.String()} {
		r := inMemory{header: map[string]string{"Content-Type": asForm, "Content-Encoding": encoding}, body: body}
		if got := ReadMethods(r, Briefly, true); !slices.Contains(got.Named, "DELETE") || got.IsUnfinished() {
			t.Errorf("in %q: %+v", encoding, got)
		}
	}
}

// goReads is what Go's own parsers find for MethodField.
func goReads(contentType, body string) []string {
	switch contentType {
	case asForm:
		values, _ := url.ParseQuery(body)
		return values[MethodField]
	case asJSON:
		var object map[string]any
		_ = json.Unmarshal([]byte(body), &object)
		value, _ := object[MethodField].(string)
		return []string{value}
	case asParts:
		if form, err := multipart.NewReader(strings.NewReader(body), "b").ReadForm(MaxBody); err == nil {
			return form.Value[MethodField]
		}
	}
	return nil
}

func FuzzMethodScan(f *testing.F) {
	for _, c := range methodCases {
		f.Add(c.contentType, c.body, uint8(0))
	}
	isForbidden := func(method string) bool { return method == "DELETE" || method == AnyMethod }
	forbiddenBy := func(method string) string { return map[bool]string{true: "staff"}[isForbidden(method)] }
	f.Fuzz(func(t *testing.T, contentType, body string, size uint8) {
		whole := scanned(contentType, body, MaxBody)
		if len(whole) >= MaxValues {
			return
		}
		inPieces := scanned(contentType, body, int(size)+1)
		if !slices.Equal(slices.Sorted(slices.Values(whole)), slices.Sorted(slices.Values(inPieces))) {
			t.Fatalf("whole it names %q, and in pieces %q", whole, inPieces)
		}
		forbidden := slices.ContainsFunc(whole, isForbidden)
		if slices.Contains(goReads(contentType, body), "DELETE") && !forbidden {
			t.Fatalf("Go reads DELETE, and the scan %q", whole)
		}

		source := iotest.OneByteReader(strings.NewReader(body))
		passed, err := io.ReadAll(&methodWatch{read: source.Read, scan: newMethodScan([]string{contentType}), forbiddenBy: forbiddenBy})
		switch {
		case forbidden && !errors.Is(err, ErrLateMethod):
			t.Fatalf("it names %q, and ends with %v", whole, err)
		case forbidden && slices.Contains(scanned(contentType, string(passed), MaxBody), "DELETE"):
			t.Fatalf("what was passed on names DELETE: %q", passed)
		case !forbidden && len(body) <= maxWithheld && (err != nil || string(passed) != body):
			t.Fatalf("passed on as %q, with %v", passed, err)
		}
	})
}
