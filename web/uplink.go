package web

import (
	"bytes"
	"context"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"golang.org/x/sync/errgroup"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/uplink"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// socketPatience is how long a socket's peer may be silent, or slow to read.
const socketPatience = 10 * time.Second

// isLocal reports whether the caller is on this host.
func (s *Server) isLocal(r *http.Request) bool {
	// A proxy on this host makes every caller look local, trusted or not.
	proxied := r.Header.Get("X-Forwarded-For")+r.Header.Get("Forwarded")+r.Header.Get("X-Real-Ip") != ""
	return !proxied && s.ClientAddr(r).IsLoopback()
}

// instanceBearer is bearer, and notes which instance it refuses.
func (s *Server) instanceBearer(r *http.Request) (record.Actor, error) {
	actor, err := s.bearer(r)
	secret, given := bearerSecret(r)
	if given && fault.Is(err, fault.Unauthenticated) {
		instance, _ := url.QueryUnescape(r.Header.Get(wire.InstanceHeader)) // then it is not known
		s.Auth.NoteRefusal(r.Context(), appOf(r), instance, secret)
	}
	return actor, err
}

func (s *Server) uplink(w http.ResponseWriter, r *http.Request, actor record.Actor) error {
	instance, err := s.Uplink.Attach(r.Context(), actor, appOf(r), s.isLocal(r))
	if err != nil {
		return err
	}
	defer instance.Close()
	withSocket(w, r, func(conn *websocket.Conn) error {
		conn.SetReadLimit(wire.MaxMessage)
		hello, err := readUp(r.Context(), conn)
		if err != nil {
			return err
		}
		if err := answerUp(r.Context(), conn, hello, instance.Greet); err != nil {
			return err
		}
		queue := newUpQueue()
		group, ctx := errgroup.WithContext(r.Context())
		group.Go(func() error { return sendEnvelopes(ctx, conn, instance) })
		group.Go(func() error {
			for checkToken := s.watchToken(r); ; {
				if err := queue.answerWaiting(ctx, conn, instance.Handle); err != nil {
					return err
				}
				if err := checkToken(); err != nil {
					return err
				}
			}
		})
		queue.fill(ctx, conn)
		return group.Wait()
	})
	return nil
}

// withSocket upgrades the request and runs talk. Accept answers a failed upgrade
// itself, and refuses a page of another origin.
func withSocket(w http.ResponseWriter, r *http.Request, talk func(*websocket.Conn) error) {
	conn, err := websocket.Accept(w, r, nil)
	if err == nil {
		err = talk(conn)
		_ = conn.CloseNow()
	}
	slog.Debug("socket closed", "path", r.URL.Path, "error", err)
}

// An upHandler gives the answer to an instance's message.
type upHandler func(context.Context, wire.Up) (wire.Down, error)

func answerUp(ctx context.Context, conn *websocket.Conn, up wire.Up, answer upHandler) error {
	answering, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	down, err := answer(answering, up)
	if err != nil {
		return err
	}
	return wsjson.Write(answering, conn, down)
}

// messageBuffers are shared by all uplinks: each holds one only from a message's arrival until it is decoded.
var messageBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func readUp(ctx context.Context, conn *websocket.Conn) (up wire.Up, err error) {
	ctx, cancel := context.WithTimeout(ctx, socketPatience)
	defer cancel()
	_, arriving, err := conn.Reader(ctx)
	if err != nil {
		return up, err
	}
	message, _ := messageBuffers.Get().(*bytes.Buffer)
	defer messageBuffers.Put(message)
	message.Reset()
	if _, err := message.ReadFrom(arriving); err != nil {
		return up, err
	}
	if !wire.WithinMaxValues(message.Bytes(), wire.EnvelopeField) {
		return up, errTooManyValues
	}
	return wire.DecodeUp(message.Bytes())
}

func sendEnvelopes(ctx context.Context, conn *websocket.Conn, instance *uplink.Conn) error {
	for {
		envelope, err := instance.NextEnvelope(ctx)
		if err != nil {
			return err
		}
		if err := sendEnvelope(ctx, conn, envelope); err != nil {
			return err
		}
	}
}

// sendEnvelope writes a wire.Down in parts: encoding it would scan and copy megabytes for each instance.
func sendEnvelope(ctx context.Context, conn *websocket.Conn, envelope []byte) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	message, err := conn.Writer(ctx, websocket.MessageText)
	if err != nil {
		return err
	}
	if _, err := (&net.Buffers{[]byte(`{"envelope":`), envelope, []byte(`}`)}).WriteTo(message); err != nil {
		return err
	}
	return message.Close()
}
