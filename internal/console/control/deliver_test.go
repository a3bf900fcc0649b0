package control_test

import (
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/console/store/pgtest"
	"github.com/sluice-gateway/sluice/internal/nacos/nacostest"
	"github.com/sluice-gateway/sluice/internal/wire"
)

var shopDataID = wire.DataID("shop")

func (c console) open(envelope string) wire.Release {
	c.t.Helper()
	key, _ := wire.ParseKey(c.PublicKey())
	release, err := wire.Open([]byte(envelope), "shop", key)
	if err != nil {
		c.t.Fatal(err)
	}
	return release
}

func (c console) waitNacos(state record.NacosState) {
	c.t.Helper()
	eventually(c.t, "Nacos state "+string(state), func() bool { return c.liveRelease().Delivery.Nacos == state })
}

func TestDeliveryIsReportedOnceNacosGivesItBack(t *testing.T) {
	t.Parallel()
	client := nacostest.Dial(t, nacostest.Server(t))
	shop := startConsole(t, pgtest.URL(t), client)
	for threshold := range 3 {
		version := shop.publish(int64(threshold), only(limit("a", float64(threshold))))
		shop.waitNacos(record.NacosPublished)
		held, err := client.Get(t.Context(), shopDataID)
		if err != nil || shop.open(held).Version != version {
			t.Fatalf("reported as published, but Nacos gives %q, %v", held, err)
		}
	}
}

func TestNoOlderReleaseLandsAfterANewerOne(t *testing.T) {
	t.Parallel()
	fake, database := nacostest.NewFake(t), pgtest.URL(t)
	fake.SetLag(150 * time.Millisecond)
	consoles := []console{startConsole(t, database, fake.Client(t)), startConsole(t, database, fake.Client(t))}
	consoles[0].publish(0, only())
	var wg sync.WaitGroup
	for i, name := range []string{"a", "b"} {
		wg.Go(func() {
			for threshold := range 15 {
				if _, err := consoles[i].try(lin, control.Live, control.PutRule(name, limit(name, float64(threshold)))); err != nil {
					t.Error(err)
				}
				time.Sleep(40 * time.Millisecond) // so that publishes fall inside deliveries
			}
		})
	}
	wg.Wait()
	consoles[0].waitNacos(record.NacosPublished)
	var landed []int64
	for _, envelope := range fake.History(shopDataID) {
		landed = append(landed, consoles[0].open(envelope).Version)
	}
	if !slices.IsSorted(landed) || landed[len(landed)-1] != 31 {
		t.Errorf("versions landed in the order %v", landed)
	}
}

func TestAnOutageOfNacosShowsAndIsOutlasted(t *testing.T) {
	t.Parallel()
	fake := nacostest.NewFake(t)
	fake.Set(shopDataID, "not ours")
	fake.SetDown(true)
	shop := startConsole(t, pgtest.URL(t), fake.Client(t))
	shop.publish(0, only(limit("a", 1)))
	shop.waitNacos(record.NacosFailing)
	if why := shop.liveRelease().Delivery.NacosError; !strings.Contains(why, "Nacos") {
		t.Errorf("the failure is explained as %q", why)
	}
	shop.publish(1, only(limit("a", 2)))
	shop.waitNacos(record.NacosFailing)
	fake.SetDown(false)
	shop.waitNacos(record.NacosPublished)
	history, err := shop.parts.Insight.History(t.Context(), lin, "shop", "", 2, 1)
	if err != nil || history[0].Delivery.Nacos != record.NacosSkipped {
		t.Errorf("release 1 is %+v, %v; want it skipped", history, err)
	}
}

// backUp copies a database that nobody is connected to, and returns the copy's URL.
func backUp(t *testing.T, database string) string {
	t.Helper()
	u, err := url.Parse(database)
	if err != nil {
		t.Fatal(err)
	}
	name := strings.TrimPrefix(u.Path, "/")
	u.Path = "/postgres"
	conn, err := pgx.Connect(t.Context(), u.String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	if _, err := conn.Exec(t.Context(), "CREATE DATABASE "+name+"_backup TEMPLATE "+name); err != nil {
		t.Fatal(err)
	}
	u.Path = "/" + name + "_backup"
	return u.String()
}

func TestARestoredBackupRecoversTheLiveRules(t *testing.T) {
	t.Parallel()
	for _, from := range []string{"Nacos", "Instance gw-1"} {
		t.Run(from, func(t *testing.T) {
			t.Parallel()
			fake, database := nacostest.NewFake(t), pgtest.URL(t)
			shop := startConsole(t, database, nil)
			shop.publish(0, only(limit("a", 1)))
			shop.stop()
			backup := backUp(t, database)
			shop = startConsole(t, database, fake.Client(t))
			shop.publish(1, only(limit("a", 2)))
			shop.publish(2, only(limit("a", 3)))
			shop.waitNacos(record.NacosPublished)
			shop.stop()
			lost := slices.Max(slices.DeleteFunc(fake.History(shopDataID), func(e string) bool { return shop.open(e).Version != 3 }))

			if from == "Nacos" {
				shop = startConsole(t, backup, fake.Client(t))
			} else {
				shop = startConsole(t, backup, nil)
				if _, err := shop.attach("gw-1", wire.Status{}).Handle(t.Context(), wire.Up{Envelope: []byte(lost)}); err != nil {
					t.Fatal(err)
				}
			}
			eventually(t, "the recovery", func() bool { return shop.liveRelease().Action == record.Recover })
			shop.wantLive("a=3")
			if r := shop.liveRelease(); r.Version != 3 || !strings.HasPrefix(r.Reason, from+" held release 3") {
				t.Errorf("recovered as %+v", r)
			}
		})
	}
}
