package web

import (
	"net/http"
	"path"

	"github.com/go-chi/chi/v5"
)

// inPlace reports whether a page sent this request itself, and will stay as it is unless it
// gets another page; see ui/static/forms.js. Its failures are notices to show in its form.
func inPlace(r *http.Request) bool { return r.Header.Get("Sluice-In-Place") != "" }

// wrongMethod sends whoever opens the address that a form posts to, as from a
// bookmark or after logging in, to the nearest page above it.
func wrongMethod(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet {
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	}
	routes := chi.RouteContext(r.Context()).Routes
	page := path.Dir(r.URL.EscapedPath())
	for page != "/" && !routes.Match(chi.NewRouteContext(), http.MethodGet, page) {
		page = path.Dir(page)
	}
	http.Redirect(w, r, localPath(page), http.StatusSeeOther)
}
