package guard_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/guard/internal/guardtest"
	"github.com/sluice-gateway/sluice/internal/request/streamtest"
)

const noDeletes = `groups: [{name: drop, desc: d, match: {paths: /**, methods: DELETE}}]
access: [{name: staff, desc: d, resource: drop, key: ip, allow: [198.51.100.1]}]`

func TestABodyIsUnderTheRulesOfItsMethodOrIsCutOff(t *testing.T) {
	t.Parallel()
	g := guardtest.New(t, noDeletes)
	for handlerDoes, onError := range map[string]func(http.ResponseWriter){
		"nothing": func(http.ResponseWriter) {},
		"fails":   func(w http.ResponseWriter) { http.Error(w, "the handler's own", http.StatusInternalServerError) },
	} {
		for _, post := range streamtest.Posts() {
			t.Run(handlerDoes+"/"+post.Name, func(t *testing.T) {
				t.Parallel()
				var got []byte
				r, w := httptest.NewRequest(http.MethodPost, "/", post.Body()), httptest.NewRecorder()
				r.Header.Set("Content-Type", post.Type)
				g.Handler("files", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					var err error
					if got, err = io.ReadAll(r.Body); err != nil {
						onError(w)
					}
				})).ServeHTTP(w, r)
				if whole := string(got) == post.Text+post.Late; w.Code != post.Status || whole != (w.Code == http.StatusOK) {
					t.Errorf("got %d, want %d; the handler had all of the body: %t", w.Code, post.Status, whole)
				}
				answer := w.Body.String()
				if w.Code == http.StatusBadRequest && (!strings.Contains(answer, "_method") || strings.Contains(answer, "own")) {
					t.Errorf("the answer is %q", answer)
				}
			})
		}
	}
}

func TestAFormThatWasParsedEarlierNamesItsMethod(t *testing.T) {
	r, w := httptest.NewRequest(http.MethodPost, "/", strings.NewReader("_method=DELETE")), httptest.NewRecorder()
	r.Header.Set("Content-Type", streamtest.Form)
	_ = r.ParseForm()
	guardtest.New(t, noDeletes).Handler("files", ok).ServeHTTP(w, r)
	if w.Code != http.StatusForbidden {
		t.Errorf("got %d", w.Code)
	}
}

func TestARuleOnAnotherMethodLetsAStreamFlow(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(guardtest.New(t, noDeletes).Handler("files", http.HandlerFunc(streamtest.Echo)))
	defer server.Close()
	streamtest.Converse(t, server.Client(), server.URL, streamtest.JSON)
}

func TestAGuessWhoseBodyIsCutOffCountsAndLearnsNothing(t *testing.T) {
	const guesses = "\nlimits: [{name: guesses, desc: d, resource: login, threshold: 2, window: 1h, countWhen: {status: [401]}}]"
	login := guardtest.New(t, noDeletes+guesses).Handler("login", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("password") != "right" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		w.Header().Set("Set-Cookie", "user=ann")
		w.WriteHeader(http.StatusOK)
		w.Header().Set(http.TrailerPrefix+"User", "ann")
	}))
	body := "a=" + strings.Repeat("x", 1<<20) + "&_method=DELETE"
	for i, password := range []string{"wrong", "right", "wrong"} {
		r, w := httptest.NewRequest(http.MethodPost, "/?password="+password, strings.NewReader(body)), httptest.NewRecorder()
		r.Header.Set("Content-Type", streamtest.Form)
		w.Header().Set("Vary", "Origin") // as an outer middleware would
		login.ServeHTTP(w, r)
		want := []int{400, 400, 429}[i]
		if w.Code != want || strings.Contains(fmt.Sprint(w.Header()), "ann") || w.Header().Get("Vary") == "" {
			t.Errorf("guess %d got %d with %v, want %d", i, w.Code, w.Header(), want)
		}
	}
}
