package web

import (
	"log/slog"
	"net/http"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/fault"
)

const maxHeartbeat = 8 << 10

// heartbeatAnswer is what Sentinel's own dashboard answers.
type heartbeatAnswer struct {
	Success bool   `json:"success"`
	Code    int    `json:"code"`
	Message string `json:"msg"`
	Data    string `json:"data"`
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
	writeJSON(w, http.StatusOK, "application/json", heartbeatAnswer{Success: true, Message: "success", Data: "success"})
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
