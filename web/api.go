package web

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"go/token"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/go-chi/chi/v5"

	"github.com/sluice-gateway/sluice/internal/api"
	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/auth"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// maxAPIBody leaves room to send the largest rule file as a JSON string or in Base64.
const maxAPIBody = rules.MaxFileSize + 4<<20

var errTooManyValues = fault.New(fault.TooLarge, "the request body is over the limit of %d values", wire.MaxValues)

// An apiHandler carries out a call: it gets the call's parameters and request, and returns its answer.
type apiHandler[Params, Request, Answer any] func(*http.Request, record.Actor, Params, Request) (Answer, error)

type apiRouter struct {
	server *Server
	routes chi.Router
}

// route serves a call as it is declared.
func route[Params, Request, Answer any](to apiRouter, call api.Call[Params, Request, Answer], handle apiHandler[Params, Request, Answer]) {
	to.raw(call.Operation, func(w http.ResponseWriter, r *http.Request, actor record.Actor) error {
		params, err := readParams[Params](r)
		if err != nil {
			return err
		}
		var request Request
		if call.TakesBody() {
			if err := decode(r, &request); err != nil {
				return err
			}
		}
		answer, err := handle(r, actor, params, request)
		if err != nil {
			return err
		}
		writeJSON(w, statusOf(answer), "application/json", answer)
		return nil
	})
}

// raw serves a call whose handler writes the answer itself.
func (to apiRouter) raw(op api.Operation, handle handler) {
	who, maxBody := to.server.bearer, int64(0)
	if op.Role == api.Public {
		who = anyone
	}
	if op.TakesBody() {
		maxBody = maxAPIBody
	}
	to.routes.Method(op.Method, op.Path, to.server.serve(who, handle, maxBody, writeProblem))
}

func statusOf(answer any) int {
	if change, ok := answer.(api.Waiter); ok && change.Waits() {
		return http.StatusAccepted
	}
	return http.StatusOK
}

// bearer takes any token but one for a tier table, so that no call has to think of those.
func (s *Server) bearer(r *http.Request) (record.Actor, error) {
	actor, err := s.anyBearer(r)
	if actor.TiersOf != "" {
		return record.Actor{}, auth.OnlyTiers(actor)
	}
	return actor, err
}

func (s *Server) anyBearer(r *http.Request) (record.Actor, error) {
	secret, given := bearerSecret(r)
	if !given {
		return record.Actor{}, fault.New(fault.Unauthenticated, "send a token, as Authorization: Bearer TOKEN")
	}
	return s.Auth.Bearer(r.Context(), secret)
}

func bearerSecret(r *http.Request) (secret string, given bool) {
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return strings.TrimSpace(secret), strings.EqualFold(scheme, "Bearer")
}

func writeJSON(w http.ResponseWriter, status int, contentType string, v any) {
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(v) // fails only if the caller has left
}

func writeProblem(w http.ResponseWriter, _ *http.Request, _ record.Actor, f failure) {
	problem := api.Error{Title: http.StatusText(f.status), Status: f.status, Detail: f.problems.Error(), Problems: f.problems}
	if c := f.conflict; c != nil {
		problem.Conflict = &api.Conflict{Version: c.Live, Rules: c.Rules, Theirs: c.Theirs, By: c.By, OutsideFile: c.OutsideFile}
	}
	if f.status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	writeJSON(w, f.status, api.ErrorContentType, problem)
}

// decode reads the request's body, which must be one JSON object with no unknown field.
func decode(r *http.Request, body any) error {
	text, err := io.ReadAll(r.Body)
	if err != nil {
		return badBody(err)
	}
	if !wire.WithinMaxValues(text, api.RuleFileFields...) {
		return errTooManyValues
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(body); err != nil {
		return badBody(err)
	}
	_, err = decoder.Token()
	if errors.Is(err, io.EOF) {
		return nil
	}
	return badBody(cmp.Or(err, errors.New("more follows the object")))
}

// badBody words an error of reading a body.
func badBody(err error) error {
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return err
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return fault.Field(jsonPath(wrong.Field), "this field cannot be a JSON %s", wrong.Value)
	}
	cause := strings.TrimPrefix(err.Error(), "json: ")
	return fault.New(fault.Malformed, "the body is not the JSON object that this call takes: %s", cause)
}

// jsonPath takes out of a field's path the Go names of embedded structs, which encoding/json puts there.
func jsonPath(field string) string {
	return strings.Join(slices.DeleteFunc(strings.Split(field, "."), token.IsExported), ".")
}
