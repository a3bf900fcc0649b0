package web

import (
	"net/http"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/convert"
	"github.com/sluice-gateway/sluice/internal/rules/foreign"
)

func (s *Server) importRules(r *http.Request, actor record.Actor) (any, error) {
	body, err := decode[struct {
		editBody
		convert.Spring
		Type     string    `json:"type"`
		FileName string    `json:"fileName"`
		Content  string    `json:"content"`
		Base64   []byte    `json:"contentBase64"` // for an archive, or text that is not UTF-8
		Desc     string    `json:"desc"`
		Literal  bool      `json:"literal"`
		Key      rules.Key `json:"key"`
		FromApp  string    `json:"fromApp"`
		DataID   string    `json:"dataId"` // to read from Nacos, in place of content
		Group    string    `json:"group"`
	}](r)
	if err != nil {
		return nil, err
	}
	file := foreign.File{Type: body.Type, Name: body.FileName, Data: append(body.Base64, body.Content...)}
	if body.DataID != "" {
		if len(file.Data) > 0 {
			return nil, fault.Field("dataId", "give the rules or a data ID, not both")
		}
		if file, err = s.Control.NacosFile(r.Context(), actor, appOf(r), body.Group, body.DataID, body.Type); err != nil {
			return nil, err
		}
	}
	options := convert.Options{Desc: body.Desc, Literal: body.Literal, Key: body.Key, App: body.FromApp, Spring: body.Spring}
	change, result, err := s.Control.Import(r.Context(), actor, appOf(r), file, options)
	if err != nil {
		return nil, err
	}
	outcome, err := s.submit(r, actor, body.editBody, change)
	return importOutcome{outcome, result.Findings}, err
}
