package web

import (
	"net/http"
	"strings"

	"github.com/a-h/templ"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/ui"
)

// ruleSettingsForm edits the settings that are released with the rules.
func (s *Server) ruleSettingsForm(r *http.Request, actor record.Actor, app ui.AppPage) (reply, error) {
	page := func(state ui.Review) templ.Component {
		for i, p := range state.Problems { // so that each shows at its field
			state.Problems[i].Field = strings.TrimPrefix(p.Field, "settings.")
		}
		return ui.RuleForm(app, ui.RuleEditor{Review: state, Kind: rules.KindSettings})
	}
	if posted(r) {
		return s.review(r, actor, editor{app: app, page: page, next: ui.AppLink(app.Name, "rules"), change: func() (control.Change, error) {
			settings, err := ui.SettingsOf(r.PostForm)
			return control.PutSettings(settings), err
		}})
	}
	live, err := s.Control.Rules(r.Context(), actor, app.Name, control.Live)
	if err != nil {
		return reply{}, err
	}
	return show(page(blankReview(ui.SettingsValues(live.Set.Settings), live.Version))), nil
}
