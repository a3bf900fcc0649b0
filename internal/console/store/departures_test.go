package store

import (
	"maps"
	"testing"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/store/pgtest"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// A visit is an instance's run, with its times in seconds ago.
type visit struct {
	host, kind          string
	came, seen, refused int
	want                record.Presence
}

func TestWhichSilentInstancesAreALoss(t *testing.T) {
	s, err := Open(t.Context(), pgtest.URL(t))
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	const now, java = -3600, record.SentinelKind // ahead, so that a slow test does not lose it
	for name, visits := range map[string][]visit{
		"another-deployment-grows": {
			{"shop-7d9c5b6f4d-x2x7k", "gateway", 600, 120, 0, record.Lost},
			{"shop-canary-6b8f9c7d5-q4w5z", "gateway", 60, now, 0, record.Live},
		},
		"a-later-revision-replaces": {
			{"shop-7d9c5b6f4d-x2x7k", "gateway", 600, 120, 0, record.Stopped},
			{"shop-6b8f9c7d5-q4w5z", "gateway", 60, now, 0, record.Live},
		},
		"refused-pods": {
			{"shop-7d9c5b6f4d-x2x7k", "gateway", 900, 800, 300, record.Stopped},
			{"shop-7d9c5b6f4d-bb2cc", "gateway", 900, 800, 1, record.TokenRevoked},
			{"shop-6b8f9c7d5-q4w5z", "gateway", 320, now, 0, record.Live},
		},
		"java-rolls-out": {
			{"pay-7d9c5b6f4d-x2x7k", java, 600, 60, 0, record.Stopped},
			{"pay-6b8f9c7d5-q4w5z", java, 120, now, 0, record.Live},
			{"pay-batch-6b8f9c7d5-zz4bb", java, 600, 60, 0, record.Lost},
			{"pay-prod-01", java, 600, 60, 0, record.Lost},
			{"pay-prod-02", java, 30, now, 0, record.Live},
		},
	} {
		app, err := s.EnsureApp(t.Context(), name)
		if err != nil {
			t.Fatal(err)
		}
		want := map[string]record.Presence{}
		for _, v := range visits {
			want[v.host] = v.want
			_, err := s.pool.Exec(t.Context(), `
				INSERT INTO boots (app_id, boot, instance, host, address, kind, status, started_at, seen_at, refused_at)
				VALUES ($1, $2, $2, $2, '', $3, $4, now() - $5::int * interval '1s', now() - $6::int * interval '1s',
					now() - nullif($7::int, 0) * interval '1s')`,
				app.ID, v.host, v.kind, wire.Status{Placement: wire.Placement{Pod: v.kind != java}}, v.came, v.seen, v.refused)
			if err != nil {
				t.Fatal(err)
			}
		}
		instances, err := s.Instances(t.Context(), app.ID)
		got := map[string]record.Presence{}
		for _, i := range instances {
			got[i.Host] = i.Presence
		}
		if err != nil || !maps.Equal(got, want) {
			t.Errorf("%s: %v\ngot  %v\nwant %v", name, err, got, want)
		}
	}
}
