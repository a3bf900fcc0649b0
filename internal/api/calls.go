package api

import "github.com/sluice-gateway/sluice/internal/api/record"

// Apps.
var (
	ListApps = declare[None, None, AppList]("listApps",
		"GET /apps", Viewer, "List the apps that the caller may view")
	CreateApp = declare[None, NewApp, record.App]("createApp",
		"POST /apps", Editor, "Add an app with no release")
	ArchiveApp = declare[OfApp, Reason, Archival]("archiveApp",
		"POST /apps/{app}/archive", Admin, "Close an app to changes")
	RestoreApp = declare[OfApp, Reason, Archival]("restoreApp",
		"POST /apps/{app}/restore", Admin, "Open an archived app again")
	ListInstances = declare[OfApp, None, InstanceList]("listInstances",
		"GET /apps/{app}/instances", Viewer, "List instances seen lately")
	OpenUplink = declare[OfApp, None, Socket]("openUplink",
		"GET /apps/{app}/uplink", Instance, "Open an instance's WebSocket")
	GetSigningKey = declare[None, None, SigningKey]("getSigningKey",
		"GET /signing-key", AnyToken, "Read the public key that releases are signed with")
)

// Rules and their history.
var (
	GetRules = declare[RulesParams, None, Rules]("getRules",
		"GET /apps/{app}/rules", Viewer, "Read a release's rules")
	PutRules = declare[OfApp, RulesEdit, Outcome]("putRules",
		"PUT /apps/{app}/rules", Editor, "Publish a whole rule set")
	RollBack = declare[OfApp, RollbackEdit, Outcome]("rollBack",
		"POST /apps/{app}/rollback", Editor, "Restore a release, or one rule of it, as a new release")
	PromoteRules = declare[OfApp, PromoteEdit, Outcome]("promoteRules",
		"POST /apps/{app}/promote", Editor, "Carry another app's protections and matches into this one")
	ImportRules = declare[OfApp, ImportEdit, Outcome]("importRules",
		"POST /apps/{app}/import", Editor, "Lay Sentinel rules, Spring routes or Envoy's limits over the app's rules")
	TreatKey = declare[OfApp, KeyEdit, Outcome]("treatKey",
		"POST /apps/{app}/key", Editor, "Give one key of a limit its own threshold, or block it")
	ShadowLimits = declare[OfApp, Edit, Outcome]("shadowLimits",
		"POST /apps/{app}/shadow", Editor, "Put all limits in shadow, for 30m by default")
	ListReleases = declare[ReleasesParams, None, ReleaseList]("listReleases",
		"GET /apps/{app}/releases", Viewer, "List releases, newest first")
	GetDiff = declare[DiffParams, None, Diff]("getDiff",
		"GET /apps/{app}/diff", Viewer, "Compare two releases")
	GetAudit = declare[AuditParams, None, record.AuditPage]("getAudit",
		"GET /audit", Viewer, "Read the audit, newest first")
	ExportAudit = declare[ExportParams, None, AuditFile]("exportAudit",
		"GET /audit/export", Viewer, "Download every audit entry that matches, with all its changes")
)

// Traffic, and what it says of the rules.
var (
	GetOverview = declare[None, None, record.Overview]("getOverview",
		"GET /overview", Viewer, "Read what needs attention in the apps that the caller may view")
	GetTraffic = declare[TrafficParams, None, record.Traffic]("getTraffic",
		"GET /apps/{app}/traffic", Viewer, "Read the app's traffic, or that of one resource, rule or instance")
	ListResources = declare[OfApp, None, ResourceList]("listResources",
		"GET /apps/{app}/resources", Viewer, "List the resources that instances have reported")
	GetTopKeys = declare[TopKeysParams, None, record.TopKeys]("getTopKeys",
		"GET /apps/{app}/top-keys", Viewer, "Read the busiest keys of a limit")
	ListRefusals = declare[RefusalsParams, None, record.Refusals]("listRefusals",
		"GET /apps/{app}/refusals", Viewer, "Search recent refusals, newest first")
	ExplainRequest = declare[OfApp, Probe, record.Explanation]("explainRequest",
		"POST /apps/{app}/explain", Viewer, "See the route, groups and rules that a request would meet")
	PreviewRules = declare[PreviewParams, DraftRules, record.Forecast]("previewRules",
		"POST /apps/{app}/preview", Viewer, "See what a rule set would have refused; publishes nothing")
	PreviewPlan = declare[PlanPreviewParams, None, record.Forecast]("previewPlan",
		"GET /plans/{id}/preview", Viewer, "See what a plan would have refused in one of its apps")
	GetAdvice = declare[AdviceParams, None, AdviceList]("getAdvice",
		"GET /apps/{app}/advice", Viewer, "Find the load at which latency or errors bend")
	GetLint = declare[OfApp, None, record.Lint]("getLint",
		"GET /apps/{app}/lint", Viewer, "Lint the live rules")
	LintRules = declare[OfApp, DraftRules, record.Lint]("lintRules",
		"POST /apps/{app}/lint", Viewer, "Lint a rule set against the app's traffic, instances and services")
)

// Plans. Their roles are needed in each of a plan's apps.
var (
	ListPlans = declare[PlansParams, None, PlanList]("listPlans",
		"GET /plans", Viewer, "List plans, without their changes: the open ones first")
	SavePlan = declare[None, PlanDraft, record.Plan]("savePlan",
		"POST /plans", Editor, "Save a draft as the open plan of its name, or as a new one")
	GetPlan = declare[ByID, None, record.Plan]("getPlan",
		"GET /plans/{id}", Viewer, "Read a plan with its diffs")
	SetApproval = declare[OfApp, ApprovalEdit, record.ApprovalSetting]("setApproval",
		"PUT /apps/{app}/approval", Admin, "Say whether each change needs a second person")

	// DecidePlan has a call for each verb that moves a plan on.
	DecidePlan = declareVerbs(map[string]string{
		"submit":  "Send a draft on its way",
		"approve": "Approve another person's change; it needs the revision",
		"reject":  "Refuse a change that waits",
		"cancel":  "Call off a plan that has not started",
		"end":     "Take a plan's changes, or its canary, back now",
		"keep":    "Keep a plan's changes for good, or send its canary to all",
		"extend":  "Put off a temporary change's end",
		"copy":    "Make a new draft with a plan's changes",
	})
)

func declareVerbs(summaries map[string]string) map[string]Call[ByID, Decision, record.Plan] {
	calls := map[string]Call[ByID, Decision, record.Plan]{}
	for verb, summary := range summaries {
		calls[verb] = declare[ByID, Decision, record.Plan](verb+"Plan", "POST /plans/{id}/"+verb, Editor, summary)
	}
	return calls
}

// Java Sentinel.
var (
	GetSentinel = declare[OfApp, None, record.SentinelStatus]("getSentinel",
		"GET /apps/{app}/sentinel", Viewer, "Show an app's binding to Sentinel, and each edit made in Nacos")
	BindSentinel = declare[OfApp, BindEdit, Outcome]("bindSentinel",
		"PUT /apps/{app}/sentinel", Admin, "Bind an app to Sentinel, adopting what its new data IDs hold")
	UnbindSentinel = declare[OfApp, Reason, Done]("unbindSentinel",
		"POST /apps/{app}/sentinel/unbind", Admin, "Stop publishing for Sentinel")
	AdoptDrift = declare[OfDrift, AdoptEdit, Outcome]("adoptDrift",
		"POST /apps/{app}/drift/{id}/adopt", Editor, "Publish an edit made in Nacos as a release, based by default on the one that was edited")
	OverwriteDrift = declare[OfDrift, Reason, Done]("overwriteDrift",
		"POST /apps/{app}/drift/{id}/overwrite", Editor, "Publish the live release over an edit made in Nacos")
)

// Alerts and their channels.
var (
	ListAlerts = declare[None, None, AlertList]("listAlerts",
		"GET /alerts", Viewer, "List alerts")
	AddAlert = declare[None, record.Alert, record.Alert]("addAlert",
		"POST /alerts", Editor, "Add an alert")
	ChangeAlert = declare[ByID, record.Alert, record.Alert]("changeAlert",
		"PUT /alerts/{id}", Editor, "Replace an alert; it keeps its app")
	DeleteAlert = declare[ByID, None, Done]("deleteAlert",
		"DELETE /alerts/{id}", Editor, "Delete an alert")
	SilenceAlert = declare[ByID, record.SilenceRequest, record.Silence]("silenceAlert",
		"POST /alerts/{id}/silence", Editor, "Keep an alert from telling its channels that it fires, for up to a week")
	UnsilenceAlert = declare[ByID, None, Done]("unsilenceAlert",
		"DELETE /alerts/{id}/silence", Editor, "End an alert's silence")
	ListChannels = declare[None, None, ChannelList]("listChannels",
		"GET /channels", Editor, "List channels, without their URLs and secrets")
	AddChannel = declare[None, record.ChannelEdit, Done]("addChannel",
		"POST /channels", TeamAdmin, "Add a channel")
	ChangeChannel = declare[ByName, record.ChannelEdit, Done]("changeChannel",
		"PATCH /channels/{name}", TeamAdmin, "Change a channel's language, URL or secret")
	DeleteChannel = declare[ByName, None, Done]("deleteChannel",
		"DELETE /channels/{name}", TeamAdmin, "Delete a channel that no alert sends to")
	TestChannel = declare[ByName, None, Done]("testChannel",
		"POST /channels/{name}/test", TeamAdmin, "Send a test message; 503 says why it was not taken")
)

// Tokens and users.
var (
	ListTokens = declare[None, None, TokenList]("listTokens",
		"GET /tokens", Owner, "List the tokens that the caller may revoke")
	IssueToken = declare[None, NewToken, IssuedToken]("issueToken",
		"POST /tokens", Admin, "Issue a token for an app's instances")
	RevokeToken = declare[ByID, None, Done]("revokeToken",
		"DELETE /tokens/{id}", Owner, "Revoke a token")
	ListUsers = declare[None, None, UserList]("listUsers",
		"GET /users", TeamAdmin, "List users")
	AddUser = declare[None, NewUser, AddedUser]("addUser",
		"POST /users", TeamAdmin, "Add a user")
	UpdateUser = declare[ByName, record.UserEdit, Done]("updateUser",
		"PUT /users/{name}", TeamAdmin, "Replace a user's rights")
	IssuePasswordLink = declare[ByName, None, PasswordLink]("issuePasswordLink",
		"POST /users/{name}/password-link", TeamAdmin, "Make a one-time link for choosing a password")
)

// What the API says of itself.
var (
	GetOpenAPI = declare[None, None, Document]("getOpenAPI",
		"GET /openapi.json", Public, "Read this document")
	GetRuleSchema = declare[None, None, Document]("getRuleSchema",
		"GET /rules.schema.json", Public, "Read the JSON Schema of the rule file")
)
