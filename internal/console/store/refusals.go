package store

import (
	"context"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// RefusalRow is a refusal of an app, without its provenance.
type RefusalRow struct {
	AppID int64
	record.Refusal
}

const refusalColumns = `time, instance, seq, rule, resource, status, retry_ms, request_id, key, missing, fair_by, client, method, host, path, canary`

func refusalFields(r *record.Refusal) []any {
	return []any{
		&r.Time, &r.Instance, &r.Seq, &r.Rule, &r.Resource, &r.Status, &r.RetryMs, &r.RequestID,
		&r.Key, &r.Missing, &r.By, &r.Client, &r.Method, &r.Host, &r.Path, &r.Canary,
	}
}

func copyRefusals(ctx context.Context, tx pgx.Tx, rows []RefusalRow) error {
	return copyRows(ctx, tx, "refusals", strings.Split(refusalColumns+", app_id", ", "), rows,
		func(r *RefusalRow) []any { return append(refusalFields(&r.Refusal), r.AppID) })
}

// Refusals returns the newest refusals that f selects. Its Search also finds a key that is kept as hashed,
// and its Rule stands for the names in held.
func (s *Store) Refusals(ctx context.Context, appID int64, f record.RefusalFilter, hashed string, held []Tenure) ([]record.Refusal, error) {
	// Each way to match is a query of its own, which stops at the newest few of its index.
	matches := []string{`true`}
	if f.Search != "" {
		matches = []string{`request_id = @search`, `key = @search`, `key = @hashed`, `client = @search`}
	}
	args := pgx.NamedArgs{"app": appID, "search": f.Search, "hashed": hashed, "from": f.From, "to": f.To, "limit": f.Limit}
	byRules := []string{`true`}
	if f.Rule != "" {
		byRules = nil
	}
	for i, tenure := range held {
		n := strconv.Itoa(i)
		args["rule"+n], args["first"+n], args["end"+n] = tenure.Name, tenure.FirstSeq, tenure.EndSeq
		byRules = append(byRules, `rule = @rule`+n+` AND seq >= @first`+n+` AND seq < @end`+n)
	}
	var queries []string
	for _, match := range matches {
		for _, byRule := range byRules {
			queries = append(queries, `(SELECT ctid, * FROM refusals WHERE app_id = @app AND `+match+` AND `+byRule+`
				AND time >= @from AND time < @to ORDER BY time DESC LIMIT @limit)`)
		}
	}
	return collect(ctx, s.pool, refusalFields,
		`SELECT `+refusalColumns+` FROM (`+strings.Join(queries, " UNION ")+`) found ORDER BY time DESC LIMIT @limit`, args)
}

// A Tenure is a name that a rule held in the releases from FirstSeq up to, but not in, EndSeq.
type Tenure struct {
	Name             string
	FirstSeq, EndSeq int64
}

// OldestRefusal returns the time of the oldest that is kept, or zero.
func (s *Store) OldestRefusal(ctx context.Context, appID int64) (time.Time, error) {
	oldest, err := one(ctx, s.pool, itself[*time.Time], `SELECT min(time) FROM refusals WHERE app_id = $1`, appID)
	if oldest == nil {
		return time.Time{}, err
	}
	return *oldest, err
}

// RuleInRelease names a rule of the release with that Seq.
type RuleInRelease struct {
	Seq  int64
	Rule string
}

// Provenances returns those of the rules that the app's releases have.
func (s *Store) Provenances(ctx context.Context, appID int64, wanted []RuleInRelease) (map[RuleInRelease]record.Provenance, error) {
	var (
		seqs  []int64
		names []string
		at    RuleInRelease
		p     record.Provenance
		kind  rules.Kind
		spec  []byte
		found = map[RuleInRelease]record.Provenance{}
	)
	for _, w := range wanted {
		seqs, names = append(seqs, w.Seq), append(names, w.Rule)
	}
	rows, _ := s.pool.Query(ctx, `
		SELECT w.seq, w.name, p.* FROM (SELECT DISTINCT * FROM unnest($2::bigint[], $3::text[])) w (seq, name), LATERAL (
			SELECT r.version, released.actor, changed.actor, v.first_version, changed.reason, v.kind, v.spec
			FROM releases r JOIN audit released ON released.id = r.audit_id
			JOIN revisions v ON (v.app_id, v.name) = ($1, w.name) AND v.first_version <= r.version AND (v.end_version IS NULL OR v.end_version > r.version)
			JOIN releases first ON (first.app_id, first.version) = ($1, v.first_version) JOIN audit changed ON changed.id = first.audit_id
			WHERE (r.app_id, r.seq) = ($1, w.seq) LIMIT 1) p`, appID, seqs, names)
	_, err := pgx.ForEachRow(rows, []any{&at.Seq, &at.Rule, &p.Version, &p.ReleasedBy, &p.Author, &p.ChangedIn, &p.Reason, &kind, &spec}, func() error {
		p.Spec = rules.New(kind)
		err := json.Unmarshal(spec, p.Spec)
		p.Desc = p.Spec.Head().Desc
		found[at] = p
		return err
	})
	return found, err
}

// DropRefusals deletes those before a time, and all but the newest few of each app that had any since another.
func (s *Store) DropRefusals(ctx context.Context, before time.Time, keep int, busySince time.Time) error {
	_, err := s.exclusively(ctx, lockCompaction, -1, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, `
			WITH cut AS MATERIALIZED (
				SELECT id, greatest($1, CASE WHEN (SELECT max(time) FROM refusals WHERE app_id = apps.id) >= $3
					THEN (SELECT time FROM refusals WHERE app_id = apps.id ORDER BY time DESC OFFSET $2 LIMIT 1) END) AS time
				FROM apps)
			DELETE FROM refusals WHERE ctid = ANY (ARRAY(
				SELECT old.ctid FROM cut, LATERAL (SELECT ctid FROM refusals WHERE app_id = cut.id AND time <= cut.time OFFSET 0) old))`,
			before, keep, busySince)
		return err
	})
	return err
}
