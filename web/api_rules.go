package web

import (
	"encoding/json"
	"net/http"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// editBody is what every call that changes rules takes.
type editBody struct {
	BaseVersion *int64 `json:"baseVersion"` // the live version if absent
	Reason      string `json:"reason"`
	DryRun      bool   `json:"dryRun"`
	Override    bool   `json:"override"`
	Digest      string `json:"digest"` // of a dry run's outcome
	record.Terms

	keepTemporary bool
	apply         control.Apply
}

func (s *Server) submit(r *http.Request, actor record.Actor, body editBody, change control.Change) (record.Outcome, error) {
	edit := control.Edit{
		App: appOf(r), Base: control.Live, Reason: body.Reason, Change: change,
		Terms: body.Terms, Override: body.Override, KeepTemporary: body.keepTemporary, Shown: body.Digest, Apply: body.apply,
	}
	if body.BaseVersion != nil {
		if edit.Base = *body.BaseVersion; edit.Base < 0 {
			return record.Outcome{}, fault.Field("baseVersion", "a version is not negative")
		}
	}
	if body.DryRun {
		return s.Control.Preview(r.Context(), actor, edit)
	}
	return s.Control.Publish(r.Context(), actor, edit)
}

func (s *Server) getRules(r *http.Request, actor record.Actor) (any, error) {
	q := params{Values: r.URL.Query()}
	version := q.number("version", 0, control.Live)
	if q.err != nil {
		return nil, q.err
	}
	return s.Control.Rules(r.Context(), actor, appOf(r), version)
}

func (s *Server) putRules(r *http.Request, actor record.Actor) (any, error) {
	body, err := decode[struct {
		editBody
		Rules         json.RawMessage `json:"rules"`
		KeepTemporary bool            `json:"keepTemporary"`
		FromFile      bool            `json:"fromFile"`
		Overwrite     bool            `json:"overwrite"`
	}](r)
	if err != nil {
		return nil, err
	}
	// Either default would let a slip replace the rules unseen.
	if body.BaseVersion == nil && !body.FromFile {
		return nil, fault.Field("baseVersion", "give the version that these rules are based on, or 0 for a new app")
	}
	if body.Rules == nil || string(body.Rules) == "null" {
		return nil, fault.Field("rules", "give the whole rule set, or {} for none")
	}
	set, err := parseRulesField(body.Rules)
	if err != nil {
		return nil, err
	}
	body.keepTemporary = body.KeepTemporary
	body.apply = control.Apply{FromFile: body.FromFile, Overwrite: body.Overwrite}
	return s.submit(r, actor, body.editBody, control.ReplaceAll(set))
}

// parseRulesField reads a rule set, or a string that holds a rule file.
func parseRulesField(file []byte) (*rules.Set, error) {
	if text := ""; file[0] == '"' && json.Unmarshal(file, &text) == nil {
		file = []byte(text)
	}
	return rules.Parse(file)
}

func (s *Server) rollBack(r *http.Request, actor record.Actor) (any, error) {
	body, err := decode[struct {
		editBody
		To   int64  `json:"to"`
		Rule string `json:"rule"`
	}](r)
	if err != nil {
		return nil, err
	}
	return s.submit(r, actor, body.editBody, control.RollBack(body.To, body.Rule))
}

func (s *Server) listReleases(r *http.Request, actor record.Actor) (any, error) {
	q := params{Values: r.URL.Query()}
	before, limit := q.number("before", 0, 0), q.limit()
	if q.err != nil {
		return nil, q.err
	}
	releases, err := s.Insight.History(r.Context(), actor, appOf(r), q.Get("rule"), before, limit)
	return object{"releases": releases}, err
}

func (s *Server) getDiff(r *http.Request, actor record.Actor) (any, error) {
	q := params{Values: r.URL.Query()}
	from, to := q.number("from", 0, 0), q.number("to", 0, control.Live)
	if q.err != nil {
		return nil, q.err
	}
	changes, err := s.Insight.Diff(r.Context(), actor, appOf(r), from, to)
	return object{"changes": changes}, err
}

// maxAuditChanges bounds an entry; the diff of its release has all its changes.
const maxAuditChanges = 1000

func (s *Server) getAudit(r *http.Request, actor record.Actor) (any, error) {
	q := params{Values: r.URL.Query()}
	filter := q.auditFilter(maxAuditChanges)
	if q.err != nil {
		return nil, q.err
	}
	return s.Insight.Audit(r.Context(), actor, filter)
}
