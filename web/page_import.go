package web

import (
	"encoding/base64"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/a-h/templ"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/convert"
	"github.com/sluice-gateway/sluice/internal/rules/foreign"
	"github.com/sluice-gateway/sluice/internal/rules/sentinel"
	"github.com/sluice-gateway/sluice/ui"
)

func (s *Server) importForm(r *http.Request, actor record.Actor, app ui.AppPage) (reply, error) {
	var form ui.ImportForm
	page := func(state ui.Review) templ.Component {
		form.Review = state
		return ui.Import(app, form)
	}
	if !posted(r) {
		return show(page(blankReview(url.Values{"type": {string(sentinel.GatewayFlow)}}, app.Version))), nil
	}
	file, fileErr := importedFile(r)
	if typed := (params{Values: r.PostForm}); typed.text("dataId") != "" {
		if fileErr == nil {
			fileErr = fault.Field("dataId", "give the rules or a data ID, not both")
		} else {
			file, fileErr = s.Control.NacosFile(r.Context(), actor, app.Name, typed.text("group"), typed.text("dataId"), typed.Get("type"))
		}
	}
	return s.review(r, actor, editor{app: app, page: page, next: ui.AppLink(app.Name, "rules"), change: func() (control.Change, error) {
		if fileErr != nil {
			return control.Change{}, fileErr
		}
		options := importOptions(r.PostForm)
		change, result, err := s.Control.Import(r.Context(), actor, app.Name, file, options)
		form, err = questions(options, result, err)
		return change, err
	}})
}

// importedFile takes a new upload, else what was pasted, else the upload before. A
// browser cannot send a file twice, so it is kept in the form.
func importedFile(r *http.Request) (foreign.File, error) {
	form := r.PostForm
	if upload, header, err := r.FormFile("upload"); err == nil {
		defer func() { _ = upload.Close() }()
		if header.Size > rules.MaxFileSize {
			return foreign.File{}, fault.Field("upload", "the file is over the limit of %d bytes", rules.MaxFileSize).WithKind(fault.TooLarge)
		}
		data, err := io.ReadAll(upload)
		if err != nil {
			return foreign.File{}, err
		}
		form.Set("uploaded", base64.StdEncoding.EncodeToString(data))
		form.Set("uploadedName", header.Filename)
		form.Del("content")
	}
	if pasted := form.Get("content"); strings.TrimSpace(pasted) != "" {
		form.Del("uploaded")
		return foreign.File{Type: form.Get("type"), Data: []byte(pasted)}, nil
	}
	data, err := base64.StdEncoding.DecodeString(form.Get("uploaded"))
	if err != nil || len(data) == 0 {
		return foreign.File{}, fault.Field("upload", "paste the rules, or choose a file that is not empty")
	}
	return foreign.File{Type: form.Get("type"), Name: form.Get("uploadedName"), Data: data}, nil
}

func importOptions(values url.Values) convert.Options {
	form := params{Values: values}
	options := convert.Options{
		Desc: form.text("desc"), Key: rules.Key(form.text("key")), App: form.text("fromApp"),
		Descs: map[string]string{}, Literally: map[string]bool{},
		Spring: convert.Spring{
			Profiles:    ui.CommaList(form.Get("profiles")),
			LBSchemes:   ui.CommaList(form.Get("lbSchemes")),
			DropFilters: ui.CommaList(form.Get("dropFilters")),
		},
	}
	for field := range values {
		if name, ok := strings.CutPrefix(field, ui.DescField); ok && form.text(field) != "" {
			options.Descs[name] = form.text(field)
		}
		if choice, ok := strings.CutPrefix(field, ui.ReadingField); ok {
			options.Literally[choice] = form.text(field) == "today"
		}
	}
	return options
}
