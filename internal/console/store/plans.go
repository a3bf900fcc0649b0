package store

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// Plan is a plan in full, as it was read at one turn.
type Plan struct {
	record.Plan
	Fingerprint []byte
	Trails      map[string]*rules.Trail // by app, while it runs

	turn int64 // 0 until it is stored
}

// NewPlanID returns a number that no other plan has.
func (s *Store) NewPlanID(ctx context.Context) (int64, error) {
	return one(ctx, s.pool, itself[int64], `SELECT nextval('plan_ids')`)
}

// Plan returns one plan.
func (s *Store) Plan(ctx context.Context, id int64) (*Plan, error) {
	return first(s.fullPlans(ctx, `id = $1`, id))
}

// PlanNamed returns the open plan of that name, or else the newest.
func (s *Store) PlanNamed(ctx context.Context, name string) (*Plan, error) {
	return first(s.fullPlans(ctx, `name = $1 AND name <> '' ORDER BY open DESC, id DESC LIMIT 1`, name))
}

// PlansIn returns an app's plans in one of the open states, oldest first.
func (s *Store) PlansIn(ctx context.Context, app string, state record.PlanState) ([]*Plan, error) {
	return s.fullPlans(ctx, `open AND state = $2 AND $1 = ANY (apps) ORDER BY id`, app, state)
}

func first(plans []*Plan, err error) (*Plan, error) {
	if err == nil && len(plans) == 0 {
		err = ErrNotFound
	}
	if err != nil {
		return nil, err
	}
	return plans[0], nil
}

func (s *Store) fullPlans(ctx context.Context, where string, args ...any) ([]*Plan, error) {
	rows, _ := s.pool.Query(ctx, `SELECT plan, turn, fingerprint, trails, amendments FROM plans WHERE `+where, args...)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (*Plan, error) {
		var (
			p          Plan
			amendments map[string][]rules.Amendment
		)
		err := row.Scan(restoring[storedPlan](&p.Plan), &p.turn, &p.Fingerprint, &p.Trails, &amendments)
		for i, step := range p.Steps {
			p.Steps[i].Changes = amendments[step.App]
		}
		return &p, err
	})
}

func planFields(p *record.Plan) []any { return []any{restoring[storedPlan](p)} }

// Plans lists the open plans and the newest closed ones, up to closed of those, newest
// first and without their changes. With apps, only those that touch one of them or none at all.
func (s *Store) Plans(ctx context.Context, apps []string, closed int) ([]record.Plan, error) {
	const within = ` AND ($1::text[] IS NULL OR apps && $1 OR apps = '{}') ORDER BY id DESC`
	return collect(ctx, s.pool, planFields, `
		(SELECT plan FROM plans WHERE open`+within+`) UNION ALL (SELECT plan FROM plans WHERE NOT open`+within+` LIMIT $2)`, apps, closed)
}

// TemporaryPlans lists, without their changes, the plans of any of the apps that have started with an end.
func (s *Store) TemporaryPlans(ctx context.Context, apps []string) ([]record.Plan, error) {
	return collect(ctx, s.pool, planFields, `SELECT plan FROM plans WHERE apps && $1 AND plan ->> 'ends' IS NOT NULL`, apps)
}

// DuePlans lists, without their changes, the plans that a console must look at, longest due first.
func (s *Store) DuePlans(ctx context.Context, now time.Time) ([]record.Plan, error) {
	return collect(ctx, s.pool, planFields, `SELECT plan FROM plans WHERE due_at <= $1 ORDER BY due_at, id`, now)
}

func (p *Plan) due() time.Time {
	switch {
	case p.State == record.Waiting && p.ExpiresIn != nil && !p.Start.IsZero():
		return p.EndIfStarted(p.Start)
	case p.State == record.Waiting:
		return p.End
	case p.State == record.Scheduled:
		return p.Start
	case p.State != record.Running:
		return time.Time{}
	case p.GuardUntil.IsZero() && !p.OnTrial():
		return p.Ends
	}
	return p.Started
}

// savePlan returns ErrStale if another has saved the plan since it was read, or has
// taken its name or filed its request.
func savePlan(ctx context.Context, tx pgx.Tx, p *Plan) error {
	apps, amendments := []string{}, map[string][]rules.Amendment{}
	for _, step := range p.Steps {
		apps = append(apps, step.App)
		amendments[step.App] = step.Changes
	}
	trails := p.Trails
	if p.State != record.Running {
		trails = map[string]*rules.Trail{}
	}
	err := affecting(ErrStale)(tx.Exec(ctx, `
		INSERT INTO plans (id, turn, name, state, open, apps, due_at, fingerprint, plan, amendments, trails)
		VALUES ($1, $2::bigint + 1, $3, $4, $5, $6, $7, $8, $9, $10, $11)
		ON CONFLICT (id) DO UPDATE SET (turn, name, state, open, apps, due_at, fingerprint, plan, amendments, trails) =
			($2 + 1, $3, $4, $5, $6, $7, $8, $9, $10, $11)
		WHERE plans.turn = $2`,
		p.ID, p.turn, p.Name, p.State, p.State.Open(), apps, nullTime(p.due()), p.Fingerprint, storePlan(p.Plan), amendments, trails))
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok &&
		slices.Contains([]string{"one_open_plan_of_a_name", "one_request_for_a_change"}, refusal.ConstraintName) {
		return ErrStale
	}
	return err
}
