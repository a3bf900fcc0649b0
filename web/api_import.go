package web

import (
	"net/http"
	"slices"

	"github.com/sluice-gateway/sluice/internal/api"
	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules/convert"
	"github.com/sluice-gateway/sluice/internal/rules/foreign"
)

func (s *Server) importRules(r *http.Request, actor record.Actor, p api.OfApp, body api.ImportEdit) (api.Outcome, error) {
	file, err := s.fileToImport(r, actor, p.App, body.Import)
	if err != nil {
		return api.Outcome{}, err
	}
	options := convert.Options{Desc: body.Desc, Literal: body.Literal, Key: body.Key, App: body.FromApp, Spring: body.Spring}
	change, result, err := s.Control.Import(r.Context(), actor, p.App, file, options)
	if err != nil {
		return api.Outcome{}, err
	}
	outcome, err := s.submit(r, actor, body.Edit, control.Edit{App: p.App, Change: change})
	outcome.Findings = result.Findings
	return outcome, err
}

func (s *Server) fileToImport(r *http.Request, actor record.Actor, app string, source api.Import) (foreign.File, error) {
	data := slices.Concat(source.Bytes, []byte(source.Content))
	if source.DataID == "" {
		return foreign.File{Type: source.Type, Name: source.FileName, Data: data}, nil
	}
	if len(data) > 0 {
		return foreign.File{}, fault.Field("dataId", "give the rules or a data ID, not both")
	}
	return s.Control.NacosFile(r.Context(), actor, app, source.Group, source.DataID, source.Type)
}
