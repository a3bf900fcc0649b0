package delivery_test

import (
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/consoletest"
	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/console/store/pgtest"
	"github.com/sluice-gateway/sluice/internal/nacos/nacostest"
	"github.com/sluice-gateway/sluice/internal/wire"
)

var shopDataID = wire.DataID("shop")

func waitNacos(t *testing.T, c consoletest.Console, state record.NacosState) {
	t.Helper()
	consoletest.Eventually(t, "Nacos state "+string(state), func() bool { return c.Newest().Delivery.Nacos == state })
}

func TestDeliveryIsReportedOnceNacosGivesItBack(t *testing.T) {
	t.Parallel()
	client := nacostest.Dial(t, nacostest.Server(t))
	shop := consoletest.Start(t, pgtest.URL(t), client)
	for threshold := range 3 {
		version := shop.MustPublish(int64(threshold), consoletest.Only(consoletest.Limit("a", float64(threshold))))
		waitNacos(t, shop, record.NacosPublished)
		held, err := client.Get(t.Context(), shopDataID)
		if err != nil || shop.OpenEnvelope(held).Version != version {
			t.Fatalf("reported as published, but Nacos gives %q, %v", held, err)
		}
	}
}

func TestNoOlderReleaseLandsAfterANewerOne(t *testing.T) {
	t.Parallel()
	fake, database := nacostest.NewFake(t), pgtest.URL(t)
	fake.SetLag(150 * time.Millisecond)
	consoles := []consoletest.Console{consoletest.Start(t, database, fake.Client(t)), consoletest.Start(t, database, fake.Client(t))}
	consoles[0].MustPublish(0, consoletest.Only())
	var wg sync.WaitGroup
	for i, name := range []string{"a", "b"} {
		wg.Go(func() {
			for threshold := range 15 {
				if _, err := consoles[i].TryPublish(consoletest.Admin, control.Live, control.PutRule(name, consoletest.Limit(name, float64(threshold)))); err != nil {
					t.Error(err)
				}
				time.Sleep(40 * time.Millisecond) // so that publishes fall inside deliveries
			}
		})
	}
	wg.Wait()
	waitNacos(t, consoles[0], record.NacosPublished)
	var landed []int64
	for _, envelope := range fake.History(shopDataID) {
		landed = append(landed, consoles[0].OpenEnvelope(envelope).Version)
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
	shop := consoletest.Start(t, pgtest.URL(t), fake.Client(t))
	shop.MustPublish(0, consoletest.Only(consoletest.Limit("a", 1)))
	waitNacos(t, shop, record.NacosFailing)
	if why := shop.Newest().Delivery.NacosError; !strings.Contains(why, "Nacos") {
		t.Errorf("the failure is explained as %q", why)
	}
	shop.MustPublish(1, consoletest.Only(consoletest.Limit("a", 2)))
	waitNacos(t, shop, record.NacosFailing)
	fake.SetDown(false)
	waitNacos(t, shop, record.NacosPublished)
	history, err := shop.Insight.History(t.Context(), consoletest.Admin, "shop", "", 2, 1)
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
			shop := consoletest.Start(t, database, nil)
			shop.MustPublish(0, consoletest.Only(consoletest.Limit("a", 1)))
			shop.Stop()
			backup := backUp(t, database)
			shop = consoletest.Start(t, database, fake.Client(t))
			shop.MustPublish(1, consoletest.Only(consoletest.Limit("a", 2)))
			shop.MustPublish(2, consoletest.Only(consoletest.Limit("a", 3)))
			waitNacos(t, shop, record.NacosPublished)
			shop.Stop()
			lost := slices.Max(slices.DeleteFunc(fake.History(shopDataID), func(e string) bool { return shop.OpenEnvelope(e).Version != 3 }))

			if from == "Nacos" {
				shop = consoletest.Start(t, backup, fake.Client(t))
			} else {
				shop = consoletest.Start(t, backup, nil)
				if _, err := shop.Connect("gw-1", wire.Status{}).Handle(t.Context(), wire.Up{Envelope: []byte(lost)}); err != nil {
					t.Fatal(err)
				}
			}
			consoletest.Eventually(t, "the recovery", func() bool { return shop.Newest().Action == record.Recover })
			shop.WantLive("a=3")
			if r := shop.Newest(); r.Version != 3 || !strings.HasPrefix(r.Reason, from+" held release 3") {
				t.Errorf("recovered as %+v", r)
			}
		})
	}
}
