package web

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/go-chi/chi/v5"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// maxAPIBody leaves room to send the largest rule file as a JSON string or in Base64.
const maxAPIBody = rules.MaxFileSize + 4<<20

var errTooManyValues = fault.New(fault.TooLarge, "the request body is over the limit of %d values", wire.MaxValues)

// A call is an API handler: what it returns is the answer.
type call func(r *http.Request, actor record.Actor) (any, error)

type object = map[string]any

func (s *Server) apiRoutes(r chi.Router) {
	r.Get("/apps", s.api(s.listApps))
	r.Post("/apps", s.api(s.createApp))
	r.Post("/apps/{app}/archive", s.api(s.setArchived(true)))
	r.Post("/apps/{app}/restore", s.api(s.setArchived(false)))
	r.Get("/apps/{app}/rules", s.api(s.getRules))
	r.Put("/apps/{app}/rules", s.api(s.putRules))
	r.Post("/apps/{app}/rollback", s.api(s.rollBack))
	r.Post("/apps/{app}/import", s.api(s.importRules))
	r.Get("/apps/{app}/releases", s.api(s.listReleases))
	r.Get("/apps/{app}/diff", s.api(s.getDiff))
	r.Get("/apps/{app}/instances", s.api(s.listInstances))
	r.Get("/apps/{app}/traffic", s.api(s.getTraffic))
	r.Get("/apps/{app}/uplink", s.serve(s.bearer, s.uplink, 0, writeProblem))
	s.insightAPI(r)
	s.planAPI(r)
	s.alertAPIRoutes(r)
	r.Get("/audit", s.api(s.getAudit))
	r.Get("/audit/export", s.serve(s.bearer, s.exportAudit, 0, writeProblem))
	r.Get("/signing-key", s.api(s.getSigningKey))
	r.Get("/tokens", s.api(s.listTokens))
	r.Post("/tokens", s.api(s.issueToken))
	r.Delete("/tokens/{id}", s.api(s.revokeToken))
	r.Get("/users", s.api(s.listUsers))
	r.Post("/users", s.api(s.addUser))
	r.Put("/users/{name}", s.api(s.updateUser))
	r.Post("/users/{name}/password-link", s.api(s.issuePasswordLink))
	s.sentinelAPIRoutes(r)
	s.tuningAPIRoutes(r)
	r.Get("/openapi.json", serveOpenAPI)
	r.NotFound(func(w http.ResponseWriter, r *http.Request) { refuseRoute(w, r, http.StatusNotFound) })
	r.MethodNotAllowed(func(w http.ResponseWriter, r *http.Request) { refuseRoute(w, r, http.StatusMethodNotAllowed) })
}

func refuseRoute(w http.ResponseWriter, r *http.Request, status int) {
	problem := rules.Problem{}.Saying("the API has no %s %s; /api/v1/openapi.json lists its calls", r.Method, r.URL.Path)
	writeProblem(w, r, record.Actor{}, failure{status: status, problems: rules.Problems{problem}})
}

func (s *Server) api(c call) http.HandlerFunc {
	return s.serve(s.bearer, func(w http.ResponseWriter, r *http.Request, actor record.Actor) error {
		answer, err := c(r, actor)
		if err == nil {
			writeJSON(w, statusOf(answer), "application/json", answer)
		}
		return err
	}, maxAPIBody, writeProblem)
}

func (s *Server) bearer(r *http.Request) (record.Actor, error) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return record.Actor{}, fault.New(fault.Unauthenticated, "send a token, as Authorization: Bearer TOKEN")
	}
	return s.Auth.Bearer(r.Context(), strings.TrimSpace(token))
}

func writeJSON(w http.ResponseWriter, status int, contentType string, v any) {
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(v) // fails only if the caller has left
}

// writeProblem answers in the form of RFC 9457.
func writeProblem(w http.ResponseWriter, _ *http.Request, _ record.Actor, f failure) {
	problem := object{"title": http.StatusText(f.status), "status": f.status, "detail": f.problems.Error(), "problems": f.problems}
	if f.conflict != nil {
		problem["version"], problem["conflicts"], problem["theirs"] = f.conflict.Live, f.conflict.Rules, f.conflict.Theirs
		problem["by"], problem["outsideFile"] = f.conflict.By, f.conflict.OutsideFile
	}
	if f.status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	writeJSON(w, f.status, "application/problem+json", problem)
}

// decode reads the request's body, which must be one JSON object with no unknown field.
func decode[T any](r *http.Request) (body T, err error) {
	text, err := io.ReadAll(r.Body)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return body, err
	} else if err != nil {
		return body, fault.New(fault.Malformed, "the body is not the JSON object that this call takes: %s", err)
	}
	if !wire.WithinMaxValues(text) {
		return body, errTooManyValues
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err = decoder.Decode(&body); err == nil {
		if _, err = decoder.Token(); errors.Is(err, io.EOF) {
			return body, nil
		} else if err == nil {
			err = errors.New("more follows the object")
		}
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return body, fault.Field(wrong.Field, "this field cannot be a JSON %s", wrong.Value)
	}
	return body, fault.New(fault.Malformed, "the body is not the JSON object that this call takes: %s", strings.TrimPrefix(err.Error(), "json: "))
}
