package web

import (
	"bytes"
	"cmp"
	"context"
	"encoding/csv"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"github.com/go-chi/chi/v5"

	"github.com/sluice-gateway/sluice/internal/api"
	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules/tiercsv"
	"github.com/sluice-gateway/sluice/internal/wire"
)

const (
	// importTimeout replaces a call's own, as the largest table on a busy database takes longer.
	importTimeout = 5 * time.Minute
	maxTierBody   = 64 << 10 // of a call on one key
)

func (s *Server) tierRoutes(to apiRouter) {
	route(to, api.ListTiers, s.listTiers)
	to.raw(api.ExportTiers.Operation, s.exportTiers)
	to.raw(api.OpenTierFeed.Operation, s.tierFeed)
	s.tierRoute(to, api.SetTier.Operation, maxTierBody, readTier)
	s.tierRoute(to, api.DeleteTier.Operation, maxTierBody, readTierRemoval)
	s.tierRoute(to, api.SetTiers.Operation, tiercsv.MaxSize, readTiers)
}

// tierRoute serves a change to the tier table. These are the only calls that take a token for that table.
func (s *Server) tierRoute(to apiRouter, op api.Operation, maxBody int64, read func(*http.Request) (control.TierEdit, error)) {
	change := func(w http.ResponseWriter, r *http.Request, actor record.Actor) error {
		if err := s.Control.MayChangeTiers(r.Context(), actor, appOf(r)); err != nil {
			return err // before a large body is read
		}
		outcome, err := s.changeTiers(r, actor, read)
		if err == nil {
			writeJSON(w, statusOf(outcome), "application/json", outcome)
		}
		return err
	}
	to.routes.Method(op.Method, op.Path, s.serve(s.anyBearer, change, maxBody, writeProblem))
}

// changesTiers reports whether a request is one that changeTiers gives its turn. It has no rules in it, so it waits for no work on them.
func changesTiers(r *http.Request) bool {
	return strings.HasPrefix(chi.RouteContext(r.Context()).RoutePattern(), api.Prefix+"/apps/{app}/tiers")
}

// changeTiers makes the change that read finds in a request. A large one takes some hundred bytes of memory for each key, so those take turns.
func (s *Server) changeTiers(r *http.Request, actor record.Actor, read func(*http.Request) (control.TierEdit, error)) (
	record.TierOutcome, error,
) {
	ctx := r.Context()
	if isBulky(r) {
		if s.bulk.tierImports.Acquire(ctx, 1) != nil {
			return record.TierOutcome{}, fault.New(fault.Unavailable, "the console is busy with another import of tiers; try again shortly")
		}
		defer s.bulk.tierImports.Release(1)
		patient, cancel := context.WithTimeout(context.WithoutCancel(ctx), importTimeout)
		defer cancel()
		ctx = patient
	}
	edit, err := read(r)
	if err != nil {
		return record.TierOutcome{}, err
	}
	edit.App = appOf(r)
	return s.Control.SetTiers(ctx, actor, edit)
}

// isBulky looks ahead in a body of unknown length, as many clients send even the smallest in chunks.
func isBulky(r *http.Request) bool {
	if r.ContentLength >= 0 {
		return r.ContentLength >= bulkFrom
	}
	start, _ := io.ReadAll(io.LimitReader(r.Body, bulkFrom)) // the body repeats an error
	r.Body = io.NopCloser(io.MultiReader(bytes.NewReader(start), r.Body))
	return len(start) == bulkFrom
}

func (s *Server) listTiers(r *http.Request, actor record.Actor, p api.TiersParams, _ api.None) (record.TierPage, error) {
	return s.Insight.Tiers(r.Context(), actor, p.App, record.TierFilter{Key: p.Key, Tier: p.Tier, After: p.After, Limit: int(p.Limit)})
}

func readTier(r *http.Request) (control.TierEdit, error) {
	var body api.TierEdit
	if err := decode(r, &body); err != nil {
		return control.TierEdit{}, err
	}
	if body.Tier == "" {
		return control.TierEdit{}, fault.Field("tier", "give a tier; DELETE takes a key's tier away")
	}
	return oneTier(pathValue(r, "key"), body), nil
}

func readTierRemoval(r *http.Request) (control.TierEdit, error) {
	p, err := readParams[api.TierRemoval](r)
	var body api.TierEdit
	if err == nil && r.ContentLength != 0 {
		err = decode(r, &body)
	}
	body.Tier, body.Reason = "", cmp.Or(body.Reason, p.Reason)
	return oneTier(p.Key, body), err
}

func oneTier(key string, e api.TierEdit) control.TierEdit {
	return control.TierEdit{Rows: []tiercsv.Row{{Key: key, Tier: e.Tier}}, Reason: e.Reason, Override: e.Override}
}

// readTiers tells JSON from CSV by how the body starts, as curl and others send a file under any type.
func readTiers(r *http.Request) (control.TierEdit, error) {
	p, err := readParams[api.TierImport](r)
	if err != nil {
		return control.TierEdit{}, err
	}
	text, err := io.ReadAll(r.Body)
	if err != nil {
		return control.TierEdit{}, badBody(err)
	}
	edit := control.TierEdit{Reason: p.Reason, Replace: p.Replace, DryRun: p.DryRun, Override: p.Override}
	if strings.HasPrefix(r.Header.Get("Content-Type"), "text/csv") || !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		edit.File = text
		return edit, nil
	}
	var body api.TierEdits
	r.Body = io.NopCloser(bytes.NewReader(text))
	err = decode(r, &body)
	edit.Rows, edit.Reason = body.Entries, cmp.Or(body.Reason, p.Reason)
	edit.Replace, edit.DryRun, edit.Override = p.Replace || body.Replace, p.DryRun || body.DryRun, p.Override || body.Override
	return edit, err
}

func (s *Server) exportTiers(w http.ResponseWriter, r *http.Request, actor record.Actor) error {
	return sendTable(w, r, "tiers", "key,tier", func(ctx context.Context, rows *csv.Writer) error {
		return s.Insight.ExportTiers(ctx, actor, appOf(r), func(entries []record.TierEntry) error {
			for _, e := range entries {
				if err := rows.Write([]string{tiercsv.Guard(e.Key), textCell(e.Tier)}); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

// tierFeed answers one wire.TierAsk after another, for as long as the instance's token holds.
func (s *Server) tierFeed(w http.ResponseWriter, r *http.Request, actor record.Actor) error {
	instance, err := s.Uplink.Attach(r.Context(), actor, appOf(r), s.isLocal(r))
	if err != nil {
		return err
	}
	defer instance.Close()
	withSocket(w, r, func(conn *websocket.Conn) error {
		send := func(sealed []byte) error {
			ctx, cancel := context.WithTimeout(r.Context(), callTimeout)
			defer cancel()
			return conn.Write(ctx, websocket.MessageText, sealed)
		}
		for checkToken := s.watchToken(r); ; {
			var ask wire.TierAsk
			reading, cancel := context.WithTimeout(r.Context(), callTimeout) // the instance first takes in the last answer
			err := wsjson.Read(reading, conn, &ask)
			cancel()
			if err == nil {
				err = checkToken()
			}
			if err == nil {
				err = instance.AnswerTiers(r.Context(), ask, send)
			}
			if err != nil {
				return err
			}
		}
	})
	return nil
}

// loggedPath leaves out a key of the tier table, which may be a credential.
func loggedPath(r *http.Request) string {
	if changesTiers(r) {
		return chi.RouteContext(r.Context()).RoutePattern()
	}
	return r.URL.Path
}
