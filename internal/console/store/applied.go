package store

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/sluice-gateway/sluice/internal/rules"
)

// AppliedFile is the rule file that was last applied to an app.
type AppliedFile struct {
	Version int64      // files have taken up what others changed until this release; 0 if none has
	Set     *rules.Set // nil if the last file is that release
}

// AppliedFile returns the zero value for an app that has had none.
func (s *Store) AppliedFile(ctx context.Context, appID int64) (AppliedFile, error) {
	file, err := one(ctx, s.pool, func(f *AppliedFile) []any { return []any{&f.Version, &f.Set} },
		`SELECT version, rules FROM applied_files WHERE app_id = $1`, appID)
	if errors.Is(err, ErrNotFound) {
		return AppliedFile{}, nil
	}
	return file, err
}

// ReleasesFromFiles returns the versions, after one, that an apply made.
func (s *Store) ReleasesFromFiles(ctx context.Context, appID, after int64) ([]int64, error) {
	return collect(ctx, s.pool, itself[int64], `SELECT version FROM releases WHERE app_id = $1 AND version > $2 AND from_file`, appID, after)
}

func saveAppliedFile(ctx context.Context, tx pgx.Tx, app string, file AppliedFile) error {
	_, err := tx.Exec(ctx, `
		INSERT INTO applied_files (app_id, version, rules) SELECT id, $2, $3 FROM apps WHERE name = $1
		ON CONFLICT (app_id) DO UPDATE SET version = $2, rules = $3`, app, file.Version, file.Set)
	return err
}
