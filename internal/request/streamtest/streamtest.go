// Package streamtest has requests whose bodies stream, for tests of what reads bodies.
package streamtest

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"
)

// Echo answers each line of the request's body with itself.
func Echo(w http.ResponseWriter, r *http.Request) {
	control := http.NewResponseController(w)
	_ = control.EnableFullDuplex() // HTTP/2 always is
	for lines := bufio.NewScanner(r.Body); lines.Scan(); {
		_, _ = fmt.Fprintln(w, lines.Text())
		_ = control.Flush()
	}
}

// Converse sends Echo some lines, each after the answer to the last.
func Converse(t *testing.T, client *http.Client, url string, contentType ...string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	body, sender := io.Pipe()
	context.AfterFunc(ctx, func() { _ = sender.Close() })
	say := func(line int) { _, _ = fmt.Fprintln(sender, line) } // a failure shows in the answer
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, body)
	if err != nil {
		t.Fatal(err)
	}
	req.Header["Content-Type"] = contentType
	go say(0)
	res, err := client.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer res.Body.Close()
	answers := bufio.NewScanner(res.Body)
	for line := range 3 {
		if !answers.Scan() || answers.Text() != fmt.Sprint(line) {
			t.Fatalf("line %d came back as %q, with status %d: %v", line, answers.Text(), res.StatusCode, answers.Err())
		}
		go say(line + 1)
	}
}
