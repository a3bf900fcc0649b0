package web

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestASmallChangeOfUnknownLengthIsNoImport(t *testing.T) {
	for size, want := range map[int]bool{30: false, bulkFrom: true, 2 * bulkFrom: true} {
		r := httptest.NewRequest(http.MethodPut, "/", io.MultiReader(strings.NewReader(strings.Repeat("x", size))))
		got := isBulky(r)
		body, _ := io.ReadAll(r.Body)
		if got != want || len(body) != size {
			t.Errorf("%d bytes: bulky is %v, and %d are left", size, got, len(body))
		}
	}
}
