package control

import (
	"context"
	"time"
)

// AttendNow is one turn of the plan loop for a plan, on a console that has been up for an hour.
func (s *Service) AttendNow(ctx context.Context, id int64) error {
	p, err := s.store.Plan(ctx, id)
	if err != nil {
		return err
	}
	return s.attend(ctx, p.Plan, time.Now().Add(-time.Hour))
}
