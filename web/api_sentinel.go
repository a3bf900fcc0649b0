package web

import (
	"cmp"
	"log/slog"
	"net/http"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/convert"
)

const maxHeartbeat = 8 << 10

func (s *Server) sentinelAPIRoutes(r chi.Router) {
	r.Get("/apps/{app}/sentinel", s.api(s.getSentinel))
	r.Put("/apps/{app}/sentinel", s.api(s.bind))
	r.Post("/apps/{app}/sentinel/unbind", s.api(s.unbind))
	r.Post("/apps/{app}/drift/{id}/adopt", s.api(s.adoptDrift))
	r.Post("/apps/{app}/drift/{id}/overwrite", s.api(s.overwriteDrift))
	r.Get("/apps/{app}/resources", s.api(s.listResources))
}

func (s *Server) sentinelRoutes(r chi.Router) {
	r.Get("/apps/{app}/resources", s.appPage(s.resourcesPage))
	r.Get("/apps/{app}/sentinel", s.appPage(s.sentinelPage))
	for path, form := range map[string]appView{"bind": s.bindForm, "unbind": s.unbindForm, "adopt": s.adoptForm, "overwrite": s.overwriteForm} {
		r.Get("/apps/{app}/"+path, s.appPage(form))
		r.Post("/apps/{app}/"+path, s.appPage(form))
	}

	// Sentinel's two transports differ in their method.
	heartbeat := s.serve(anyone, s.heartbeat, maxHeartbeat, refuseHeartbeat())
	r.Get("/registry/machine", heartbeat)
	r.Post("/registry/machine", heartbeat)
}

func (s *Server) heartbeat(w http.ResponseWriter, r *http.Request, _ record.Actor) error {
	// The sender's address is all the proof there is, and these two lend theirs to strangers.
	sender := s.ClientAddr(r)
	if r.Header.Get("Origin")+r.Header.Get("Sec-Fetch-Site") != "" {
		return fault.New(fault.Forbidden, "a heartbeat cannot come from a browser")
	}
	if peer, _ := netip.ParseAddrPort(r.RemoteAddr); peer.Addr().Unmap() == sender.Unmap() &&
		r.Header.Get("X-Forwarded-For")+r.Header.Get("X-Real-Ip")+r.Header.Get("Forwarded") != "" {
		return fault.New(fault.Forbidden, "this heartbeat came through a proxy; name that in --trusted-proxies, and have it set X-Forwarded-For")
	}
	if r.ParseForm() != nil {
		return fault.New(fault.Malformed, "a heartbeat is a form of at most %d bytes", maxHeartbeat)
	}
	if err := checkText(r.PostForm); err != nil {
		return err
	}
	if err := s.Java.Heartbeat(r.Context(), sender, r.Form); err != nil {
		return err
	}
	writeJSON(w, http.StatusOK, "application/json", object{"success": true, "code": 0, "msg": "success", "data": "success"})
	return nil
}

// refuseHeartbeat also logs why, once in ten seconds: a Sentinel client never reads the answer.
func refuseHeartbeat() func(http.ResponseWriter, *http.Request, record.Actor, failure) {
	var logged atomic.Int64
	return func(w http.ResponseWriter, r *http.Request, actor record.Actor, f failure) {
		if now := time.Now().Unix() / 10; logged.Swap(now) != now {
			slog.Warn("refused a Sentinel heartbeat", "from", r.RemoteAddr, "why", f.problems.Error())
		}
		writeProblem(w, r, actor, f)
	}
}

// adoptBody is what the calls take that bring rules in from Nacos. Those rules
// already run, so they are read as Sentinel reads them unless Meant is set.
type adoptBody struct {
	editBody
	Desc  string    `json:"desc"`
	Meant bool      `json:"meant"`
	Key   rules.Key `json:"key"`
}

func (b adoptBody) options() convert.Options {
	return convert.Options{Desc: b.Desc, Literal: !b.Meant, Key: b.Key}
}

// An importOutcome is the answer to an edit that read foreign rules.
type importOutcome struct {
	record.Outcome
	Findings []convert.Finding `json:"findings,omitempty"`
}

type reasonBody struct {
	Reason string `json:"reason"`
}

func (s *Server) getSentinel(r *http.Request, actor record.Actor) (any, error) {
	return s.Control.Sentinel(r.Context(), actor, appOf(r))
}

func (s *Server) bind(r *http.Request, actor record.Actor) (any, error) {
	body, err := decode[struct {
		adoptBody
		record.Binding
	}](r)
	if err != nil {
		return nil, err
	}
	change, result, err := s.Control.Bind(r.Context(), actor, appOf(r), body.Binding, body.options())
	if err != nil {
		return nil, err
	}
	outcome, err := s.submit(r, actor, body.editBody, change)
	return importOutcome{outcome, result.Findings}, err
}

func (s *Server) unbind(r *http.Request, actor record.Actor) (any, error) {
	body, err := decode[reasonBody](r)
	if err != nil {
		return nil, err
	}
	return object{}, s.Control.Unbind(r.Context(), actor, appOf(r), body.Reason)
}

func (s *Server) adoptDrift(r *http.Request, actor record.Actor) (any, error) {
	body, err := decode[adoptBody](r)
	if err != nil {
		return nil, err
	}
	edit, result, err := s.Control.AdoptDrift(r.Context(), actor, appOf(r), pathValue(r, "id"), body.options())
	if err != nil {
		return nil, err
	}
	body.BaseVersion = cmp.Or(body.BaseVersion, &edit.Base)
	outcome, err := s.submit(r, actor, body.editBody, edit.Change)
	return importOutcome{outcome, result.Findings}, err
}

func (s *Server) overwriteDrift(r *http.Request, actor record.Actor) (any, error) {
	body, err := decode[reasonBody](r)
	if err != nil {
		return nil, err
	}
	return object{}, s.Control.OverwriteDrift(r.Context(), actor, appOf(r), pathValue(r, "id"), body.Reason)
}

func (s *Server) listResources(r *http.Request, actor record.Actor) (any, error) {
	resources, err := s.Insight.Resources(r.Context(), actor, appOf(r))
	return object{"resources": resources}, err
}
