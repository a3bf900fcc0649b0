package web

import (
	"context"
	"encoding/csv"
	"io"
	"net/http"
	"strconv"
	"time"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/sluice-gateway/sluice/internal/api"
	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/wire"
)

func (s *Server) usageRoutes(to apiRouter) {
	route(to, api.GetUsage, s.getUsage)
	route(to, api.LookUpKey, s.lookUpKey)
	to.raw(api.ExportUsage.Operation, s.exportUsage)
	route(to, api.ResetUsage, s.resetUsage)
	to.raw(api.ExchangeUsage.Operation, s.exchangeUsage)
}

func (s *Server) getUsage(r *http.Request, actor record.Actor, p api.UsageParams, _ api.None) (record.Usage, error) {
	return s.Insight.Usage(r.Context(), actor, p.App, p.Key)
}

func (s *Server) lookUpKey(r *http.Request, actor record.Actor, p api.OfApp, lookup api.KeyLookup) (record.KeyUsage, error) {
	return s.Insight.KeyUsage(r.Context(), actor, p.App, lookup.Key)
}

const usageColumns = "rule,key,within,tier,threshold,used,remaining,resetsAt"

func (s *Server) exportUsage(w http.ResponseWriter, r *http.Request, actor record.Actor) error {
	p, err := readParams[api.UsageExport](r)
	if err != nil {
		return err
	}
	quotas := []string{p.Rule}
	if p.Rule == "" {
		quotas, err = s.Insight.Quotas(r.Context(), actor, p.App)
		if err != nil {
			return err
		}
	}
	return sendTable(w, r, "usage", usageColumns, func(ctx context.Context, rows *csv.Writer) error {
		writePage := func(page []record.LimitUsage) error {
			for _, u := range page {
				if err := rows.Write(usageRow(u)); err != nil {
					return err
				}
			}
			return nil
		}
		for _, quota := range quotas {
			if err := s.Insight.ListUsage(ctx, actor, p.App, quota, writePage); err != nil {
				return err
			}
		}
		return nil
	})
}

// usageRow leaves empty what only a request can tell.
func usageRow(u record.LimitUsage) []string {
	var threshold, remaining string
	if u.TierBy == "" {
		threshold = strconv.FormatFloat(u.Threshold, 'f', -1, 64)
		remaining = strconv.FormatInt(u.Remaining, 10)
	}
	return []string{
		textCell(u.Rule), textCell(u.Key), textCell(u.Within), textCell(u.Tier),
		threshold, strconv.FormatInt(u.Used, 10), remaining, u.ResetsAt.Format(time.RFC3339),
	}
}

func (s *Server) resetUsage(r *http.Request, actor record.Actor, p api.OfApp, reset record.UsageReset) (api.Done, error) {
	return api.Done{}, s.Control.ResetUsage(r.Context(), actor, p.App, reset)
}

// exchangeUsage takes fields that it does not know, as an instance may be newer, and scans its megabytes only once.
func (s *Server) exchangeUsage(w http.ResponseWriter, r *http.Request, actor record.Actor) error {
	down, err := s.Uplink.ExchangeUsage(r.Context(), actor, appOf(r), s.isLocal(r), func(up *wire.UsageUp) error {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return badBody(err)
		}
		if !wire.WithinMaxValues(body) {
			return errTooManyValues
		}
		if err := jsonv2.Unmarshal(body, up); err != nil {
			return badBody(err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	_ = jsonv2.MarshalWrite(w, &down) // fails only if the instance has left
	return nil
}
