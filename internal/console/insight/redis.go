package insight

import (
	"context"
	"log/slog"
	"time"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/loop"
)

// redisLookEvery is about as long as an instance takes to be sure of its Redis.
const redisLookEvery = 5 * time.Second

// redisTroubles has one for each app whose instances keep their totals in different places.
func redisTroubles(instances []record.Instance) (all []record.Trouble) {
	byApp := map[string][]record.Instance{}
	for _, instance := range instances {
		byApp[instance.App] = append(byApp[instance.App], instance)
	}
	for app, instances := range byApp {
		if mismatch := record.RedisMismatch(instances); mismatch != "" {
			all = append(all, record.Trouble{App: app, Condition: record.RedisDiffers, Subject: "Redis", Detail: mismatch})
		}
	}
	return all
}

// WatchRedis logs when an app's instances begin to use different Redis servers, until ctx ends.
func (s *Service) WatchRedis(ctx context.Context) {
	var logged map[string]bool
	loop.Repeat(ctx, "compare the instances' Redis servers", redisLookEvery, nil, func(ctx context.Context) error {
		instances, err := s.store.Instances(ctx, 0)
		if err != nil {
			return err
		}
		troubled := map[string]bool{}
		for _, trouble := range redisTroubles(instances) {
			troubled[trouble.App] = true
			if !logged[trouble.App] {
				slog.Warn(record.RedisWarning(trouble.Detail), "app", trouble.App)
			}
		}
		logged = troubled
		return nil
	})
}
