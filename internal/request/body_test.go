package request

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"encoding/json"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"
)

const (
	jsonType = "application/json"
	partType = multipartType + "; boundary=B"
)

type posted struct {
	Std
	held *Held
}

func (p *posted) Body(Wait) *Held  { return p.held }
func (p *posted) RawQuery() string { return p.R.URL.RawQuery }

func readField(field, contentType, encoding, query, body string) ([]string, *Unreadable) {
	header := http.Header{"Content-Type": strings.Split(contentType, "\n"), "Content-Encoding": {encoding}}
	r := &posted{Std{R: &http.Request{Header: header, URL: &url.URL{RawQuery: query}}}, Hold(strings.NewReader(body), -1)}
	defer r.held.Release()
	v, problem := NewField(field).Read(r, Strictly)
	return slices.Concat(v.Exact, v.Alike), problem
}

func gzipped(text, comment string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	w.Comment = comment
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return packed.String()
}

func deflated(text string) string {
	var packed bytes.Buffer
	w := zlib.NewWriter(&packed)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return packed.String()
}

// parts takes what follows "form-data; " in each.
func parts(each ...string) (body string) {
	for _, part := range each {
		body += "--B\r\nContent-Disposition: form-data; " + part + "\r\n"
	}
	return body + "--B--\r\n"
}

func TestAFieldIsFoundHoweverItIsSent(t *testing.T) {
	padding := strings.Repeat("x", MaxBody-100)
	for _, c := range []struct{ field, contentType, encoding, query, body, want string }{
		{"user", jsonType, "", "", `{"user": "ann", "password": "x", "other": {"user": "bob"}}`, "ann"},
		{"user", jsonType, "", "", `{"pad": "` + padding + `", "user": "ann"}`, "ann"},
		{"user", jsonType, "", "", `{"user": "bob", "user": "ann", "USER": "eve", "uſer": "joe"}`, "bob ann eve joe"},
		{"user", jsonType, "", "", "\ufeff\n" + `{"\u0075ser": "\u0061nn", "cut": "\ud83d"}`, "ann"},
		{"user", jsonType, "", "", `[{"user": ["ann", 7, true]}, {"user": 7.5}]`, "ann 7 true 7.5 7"},
		{"userName", jsonType, "", "", `{"user_name": "ann", "user": {"name": "bob"}}`, "ann"},
		{"items.sku", jsonType, "", "", `{"items": [{"sku": 1}, {"sku": 2}], "items.sku": 3, "sku": 4}`, "1 2 3"},
		{"user", jsonType, "", "", `{"users": "ann"}`, ""},
		{"user", jsonType, "", "user=ann&USER[]=eve", `{"user": "bob"}`, "bob ann eve"},
		{"user", "", "", "user=ann", "", "ann"},
		{"user", "", "", "", `{"user": "ann"}`, "ann"},
		{"user", "text/plain;charset=ISO-8859-1", "", "", `{"user": "ann", "city": "Köln"}`, "ann"},
		{"user", jsonType, "GZIP", "", gzipped(`{"user": "ann"}`, ""), "ann"},
		{"user", formType, "deflate", "", deflated("user=ann"), "ann"},
		{"user", formType, "gzip", "", gzipped("user=bob", "&user=ann&"), "bob ann"},
		{"user", formType, "", "", `{"user": "bob", "x": "&user=ann&"}`, "bob ann"},
		{"user", formType, "", "", "rate=5%&us%65r=%61nn&+user=bob&%u0075ser=eve&a=1;user=joe&user%00x=kim", "ann eve kim bob joe"},
		{"user_name", formType, "", "", "user.name=ann&user[name=bob", "ann bob"},
		{"items.sku", formType, "", "", "items[0][sku]=1&items[1].sku=2", "1 2"},
		{"user", partType, "", "", parts("name=f; filename=a\r\n\r\n\xff", "name=\"user\"\r\n\r\nann", "name=User\r\n\r\nbob"), "ann bob"},
	} {
		got, problem := readField(c.field, c.contentType, c.encoding, c.query, c.body)
		if problem != nil || strings.Join(got, " ") != c.want {
			t.Errorf("%s in %.80q: %q, %v; want %s", c.field, c.body, got, problem, c.want)
		}
	}
}

func TestWhatCannotBeReadIsRefused(t *testing.T) {
	const good = `{"user": "ann"}`
	const decoy = "name=\"user\"\r\n\r\nbob"
	for _, c := range []struct {
		contentType, encoding, body string
		status                      int
	}{
		{jsonType, "", good + strings.Repeat(" ", MaxBody), 413},
		{jsonType, "gzip", gzipped(good+strings.Repeat(" ", MaxBody), ""), 413},
		{jsonType, "br", good, 415},
		{jsonType + "; charset=utf-16", "", good, 415},
		{jsonType + "\n" + formType, "", good, 415},
		{formType + "," + jsonType, "", "user=ann", 415},
		{"application/xml", "", "<user>ann</user>", 415},
		{"application/grpc", "", good, 415},
		{"text/plain", "", "/**/" + good, 415},
		{formType + "; charset=iso-8859-1", "", "user=%C3%A9", 415},
		{formType, "", "user=bob&_charset_=ibm037", 415},
		{partType, "gzip", gzipped(parts(decoy), ""), 415},
		{jsonType, "gzip", good, 400},
		{formType, "gzip", gzipped("user=ann", "") + gzipped("x", ""), 400},
		{jsonType, "", "{'user': 'ann'}", 400},
		{jsonType, "", `{"user": "bob"}` + good, 400},
		{jsonType, "", `"{\"user\": \"ann\"}"`, 400},
		{jsonType, "", `{"user": {"$ne": ""}}`, 400},
		{jsonType, "", `{"user": "` + strings.Repeat(" ", maxFieldValue) + `ann"}`, 400},
		{jsonType, "", strings.Repeat("[", 100) + good + strings.Repeat("]", 100), 400},
		{jsonType, "", "{\x00\"\x00", 400},
		{formType, "", `/*&user=bob&*/` + good, 400},
		{formType, "", "user[$ne]=x", 400},
		{formType, "", "user=%u0061nn", 400},
		{formType, "", "user=%ff", 400},
		{partType, "", good + "\r\n" + parts(decoy), 400},
		{partType, "", parts(decoy, "name*=utf-8''user\r\n\r\nann"), 400},
		{partType, "", parts(decoy, "name=\"x\"; name=\"user\"\r\n\r\nann"), 400},
		{partType, "", parts(decoy, "name='user'\r\n\r\nann"), 400},
		{partType, "", parts("name=\"user\"\r\nContent-Transfer-Encoding: base64\r\n\r\nYW5u"), 400},
		{partType, "", parts(decoy, "name=\"x\"\r\n\r\n\n--B\nContent-Disposition: form-data; name=user\n\nann"), 400},
		{partType, "", parts(decoy) + parts("name=user\r\n\r\nann"), 400},
		{multipartType + "; xboundary=C; boundary=B", "", parts(decoy), 400},
	} {
		if got, problem := readField("user", c.contentType, c.encoding, "", c.body); problem == nil || problem.Status != c.status {
			t.Errorf("%.100q as %s: %q, %v; want %d", c.body, c.contentType, got, problem, c.status)
		}
	}
}

func TestSpellingsOfAValueAreOne(t *testing.T) {
	for want, spellings := range map[string][]string{
		"alice":               {"Alice", " alice\t", "álice", "ａｌｉｃｅ", "ali\u200bce", "alice\x00"},
		"7":                   {"7", "007", "+7", "7.0", "7.", "0.7E1", "70e-0001", "0x7", "#07", "７"},
		"0":                   {"0", "-0", "0.0"},
		"7.5":                 {"7.50"},
		"1234567890123456789": {"1234567890123456789.0"},
		"1.2.3":               {"1.2.3"},
		"1e9999":              {"1e9999"},
	} {
		for _, spelling := range spellings {
			if got := PlainValue(spelling); got != want {
				t.Errorf("%q is %q, want %q", spelling, got, want)
			}
		}
	}
}

func TestAHeldBodyIsPassedOnWhole(t *testing.T) {
	for _, size := range []int{0, 1, firstBuffer, MaxBody, MaxBody + 1, 3 * MaxBody} {
		body := bytes.Repeat([]byte("abc"), size)[:size]
		for _, length := range []int{size, -1} {
			h := Hold(iotest.HalfReader(bytes.NewReader(body)), int64(length))
			_, problem := h.Bytes()
			got, err := io.ReadAll(h)
			if err != nil || !bytes.Equal(got, body) || (problem != nil) != (size > MaxBody) || heldBytes.Load() != 0 {
				t.Errorf("%d bytes as %d: %v, then %d bytes, %v, with %d held", size, length, problem, len(got), err, heldBytes.Load())
			}
		}
	}
}

type trickle struct{}

func (trickle) Read([]byte) (int, error) {
	time.Sleep(time.Second)
	return 1, nil
}

func TestHeldBodiesAreBoundedInTimeAndMemory(t *testing.T) {
	problemOf := func(source io.Reader) *Unreadable {
		h := NewHeld(Source{Reader: source, Length: -1}).ReadWhole(Patiently)
		defer h.Release()
		return h.problem
	}
	synctest.Test(t, func(t *testing.T) {
		if problem := problemOf(trickle{}); problem != errBodySlow {
			t.Errorf("a trickle: %v", problem)
		}
		time.Sleep(time.Second) // for its last read
	})
	heldBytes.Add(heldMemory)
	defer heldBytes.Add(-heldMemory)
	large, small := problemOf(bytes.NewReader(make([]byte, 2*smallBody))), problemOf(strings.NewReader("user=ann"))
	if large != errNoRoom || small != nil {
		t.Errorf("with no room, a large body got %v and a small one %v", large, small)
	}
}

// upstreamReadings are what Go's own parsers make of the field "user".
func upstreamReadings(contentType, body string) (values []string) {
	var login struct{ User string }
	if json.NewDecoder(strings.NewReader(body)).Decode(&login) == nil && login.User != "" {
		values = append(values, login.User)
	}
	switch contentType {
	case formType:
		form, _ := url.ParseQuery(body)
		values = append(values, form["user"]...)
	case partType:
		if form, err := multipart.NewReader(strings.NewReader(body), "B").ReadForm(MaxBody); err == nil {
			values = append(values, form.Value["user"]...)
		}
	}
	return values
}

// FuzzField checks that a body is refused, or else counted under whatever an upstream in Go reads.
func FuzzField(f *testing.F) {
	f.Add(uint8(0), `{"a": [1, {"user": 2}], "User": "ann", "user": "\u0062ob"}`)
	f.Add(uint8(1), "a=1&user=ann&user[0]=b%6fb;c")
	f.Add(uint8(2), parts("name=\"user\"\r\n\r\nann", "name=f; filename=\"x\"\r\n\r\n1e3"))
	f.Fuzz(func(t *testing.T, kind uint8, body string) {
		contentType := []string{jsonType, formType, partType, ""}[kind%4]
		got, problem := readField("user", contentType, "", "", body)
		if problem != nil || len(got) > MaxValues {
			return
		}
		for _, want := range upstreamReadings(contentType, body) {
			if !slices.Contains(got, want) {
				t.Errorf("an upstream reads %q, but the limit only %q", want, got)
			}
			PlainValue(want)
		}
	})
}

// BenchmarkField reads a login, and the largest bodies of the shapes that cost most.
func BenchmarkField(b *testing.B) {
	fill := func(piece string) string { return strings.Repeat(piece, (MaxBody-100)/len(piece)) }
	for _, c := range []struct{ name, contentType, body string }{
		{"login", jsonType, `{"user": "ann", "password": "correct horse"}`},
		{"members", jsonType, "{" + fill(`"a":1,`) + `"user":1}`},
		{"numbers", jsonType, `{"user":[` + fill("1e308,") + "1]}"},
		{"pairs", formType, fill("a;&")},
		{"escapes", formType, fill("%&")},
		{"steps", formType, fill("_.")},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				if _, problem := readField("user", c.contentType, "", "", c.body); problem != nil {
					b.Fatal(problem)
				}
			}
		})
	}
}
