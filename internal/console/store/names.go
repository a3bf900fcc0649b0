package store

import (
	"context"
	"time"

	"github.com/sluice-gateway/sluice/internal/rules"
)

// A Naming says which rule had a name from one release on.
type Naming struct {
	Kind    rules.Kind
	Name    string
	Version int64
	Seq     int64
	Time    time.Time
	Latest  string // the name that this rule has now, or had last
}

// Namings returns, oldest first, the history up to a version of each name that has had a part in a rename.
func (s *Store) Namings(ctx context.Context, appID, version int64) ([]Naming, error) {
	return collect(ctx, s.pool, func(n *Naming) []any { return []any{&n.Kind, &n.Name, &n.Version, &n.Seq, &n.Time, &n.Latest} }, `
		WITH named AS (
			SELECT kind, name, first_version,
				first_value(name) OVER (PARTITION BY lineage ORDER BY first_version DESC) AS latest,
				lineage IS DISTINCT FROM lag(lineage) OVER (PARTITION BY name ORDER BY first_version) AS taken
			FROM revisions WHERE app_id = $1 AND first_version <= $2)
		SELECT kind, name, first_version, r.seq, (SELECT time FROM audit WHERE id = r.audit_id), latest
		FROM named JOIN releases r ON r.app_id = $1 AND r.version = first_version
		WHERE taken AND name IN (SELECT unnest(ARRAY[name, latest]) FROM named WHERE name <> latest)
		ORDER BY first_version`, appID, version)
}

// Head returns the version and seq of an app's live release.
func (s *Store) Head(ctx context.Context, appID int64) (version, seq int64, err error) {
	err = s.pool.QueryRow(ctx, `SELECT coalesce(max(version), 0), coalesce(max(seq), 0) FROM apps WHERE id = $1`, appID).Scan(&version, &seq)
	return version, seq, err
}

// LiveUse returns the kind of the live rule with a name, or "", and whether any live rule has that name as its resource.
func (s *Store) LiveUse(ctx context.Context, appID int64, name string) (kind rules.Kind, asResource bool, err error) {
	err = s.pool.QueryRow(ctx, `
		SELECT coalesce((SELECT kind FROM revisions WHERE app_id = $1 AND name = $2 AND end_version IS NULL LIMIT 1), '')`,
		appID, name).Scan(&kind)
	if err != nil || kind != "" {
		return kind, false, err
	}
	err = s.pool.QueryRow(ctx, `
		SELECT EXISTS (SELECT FROM revisions WHERE app_id = $1 AND end_version IS NULL AND spec ->> 'resource' = $2)`,
		appID, name).Scan(&asResource)
	return "", asResource, err
}

// ruledResources selects what the live rules of the app $1 name. A route or a group is a resource itself.
const ruledResources = `SELECT coalesce(spec ->> 'resource', name) FROM revisions WHERE app_id = $1 AND end_version IS NULL`

// RuledResources are those that an app's live rules name.
type RuledResources struct {
	App   string
	Names map[string]bool
}

// RuledResources returns those of an app.
func (t Traffic) RuledResources(ctx context.Context, appID int64) (RuledResources, error) {
	ruled := RuledResources{Names: map[string]bool{}}
	var names []string
	err := t.tx.QueryRow(ctx, `SELECT name, ARRAY(`+ruledResources+`) FROM apps WHERE id = $1`, appID).Scan(&ruled.App, &names)
	for _, name := range names {
		ruled.Names[name] = true
	}
	return ruled, err
}
