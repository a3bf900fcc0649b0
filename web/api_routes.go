package web

import (
	"net/http"
	"sync"

	"github.com/go-chi/chi/v5"

	"github.com/sluice-gateway/sluice/internal/api"
	"github.com/sluice-gateway/sluice/internal/api/openapi"
	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/rules/schema"
)

// apiRoutes gives each call that package api declares its handler.
func (s *Server) apiRoutes(r chi.Router) {
	to := apiRouter{s, r}
	route(to, api.ListApps, s.listApps)
	route(to, api.CreateApp, s.createApp)
	route(to, api.ArchiveApp, s.setArchived(true))
	route(to, api.RestoreApp, s.setArchived(false))
	route(to, api.ListInstances, s.listInstances)
	route(to, api.GetSigningKey, s.getSigningKey)
	route(to, api.GetKeyStatus, s.getKeyStatus)
	route(to, api.ReplaceSigningKey, s.replaceKey)
	to.routes.Method(api.OpenUplink.Method, api.OpenUplink.Path, s.serve(s.instanceBearer, s.uplink, 0, writeProblem))

	route(to, api.GetRules, s.getRules)
	route(to, api.PutRules, s.putRules)
	route(to, api.RollBack, s.rollBack)
	route(to, api.PromoteRules, s.promoteRules)
	route(to, api.ImportRules, s.importRules)
	route(to, api.TreatKey, s.treatKey)
	route(to, api.ShadowLimits, s.shadowLimits)
	route(to, api.ListReleases, s.listReleases)
	route(to, api.GetDiff, s.getDiff)
	route(to, api.GetAudit, s.getAudit)
	to.raw(api.ExportAudit.Operation, s.exportAudit)

	s.tierRoutes(to)

	route(to, api.GetOverview, s.getOverview)
	route(to, api.GetTraffic, s.getTraffic)
	route(to, api.ListResources, s.listResources)
	route(to, api.GetTopKeys, s.getTopKeys)
	route(to, api.ListRefusals, s.listRefusals)
	route(to, api.ExplainRequest, s.explainRequest)
	route(to, api.PreviewRules, s.previewRules)
	route(to, api.PreviewPlan, s.previewPlan)
	route(to, api.GetAdvice, s.getAdvice)
	route(to, api.GetLint, s.getLint)
	route(to, api.LintRules, s.lintRules)
	s.usageRoutes(to)

	route(to, api.ListPlans, s.listPlans)
	route(to, api.SavePlan, s.savePlan)
	route(to, api.GetPlan, s.getPlan)
	route(to, api.SetApproval, s.putApproval)
	for name, verb := range control.Verbs {
		route(to, api.DecidePlan[name], s.decide(verb))
	}

	route(to, api.GetSentinel, s.getSentinel)
	route(to, api.BindSentinel, s.bind)
	route(to, api.UnbindSentinel, s.unbind)
	route(to, api.AdoptDrift, s.adoptDrift)
	route(to, api.OverwriteDrift, s.overwriteDrift)

	route(to, api.ListAlerts, s.listAlerts)
	route(to, api.AddAlert, s.addAlert)
	route(to, api.ChangeAlert, s.changeAlert)
	route(to, api.DeleteAlert, s.deleteAlert)
	route(to, api.SilenceAlert, s.silenceAlert)
	route(to, api.UnsilenceAlert, s.unsilenceAlert)
	route(to, api.ListChannels, s.listChannels)
	route(to, api.AddChannel, s.addChannel)
	route(to, api.ChangeChannel, s.changeChannel)
	route(to, api.DeleteChannel, s.deleteChannel)
	route(to, api.TestChannel, s.testChannel)

	route(to, api.ListTokens, s.listTokens)
	route(to, api.IssueToken, s.issueToken)
	route(to, api.RevokeToken, s.revokeToken)
	route(to, api.ListUsers, s.listUsers)
	route(to, api.AddUser, s.addUser)
	route(to, api.UpdateUser, s.updateUser)
	route(to, api.IssuePasswordLink, s.issuePasswordLink)

	to.raw(api.GetOpenAPI.Operation, document(openapi.Document))
	to.raw(api.GetRuleSchema.Operation, document(sync.OnceValue(schema.File)))

	r.NotFound(func(w http.ResponseWriter, r *http.Request) { refuseRoute(w, r, http.StatusNotFound) })
	r.MethodNotAllowed(func(w http.ResponseWriter, r *http.Request) { refuseRoute(w, r, http.StatusMethodNotAllowed) })
}

func document(text func() []byte) handler {
	return func(w http.ResponseWriter, _ *http.Request, _ record.Actor) error {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(text()) // fails only if the caller has left
		return nil
	}
}

func refuseRoute(w http.ResponseWriter, r *http.Request, status int) {
	problem := rules.Problem{}.Saying("the API has no %s %s; /api/v1/openapi.json lists its calls", r.Method, r.URL.Path)
	writeProblem(w, r, record.Actor{}, failure{status: status, problems: rules.Problems{problem}})
}
