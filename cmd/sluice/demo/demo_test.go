package demo

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/rules"
)

func plan(t *testing.T, app string, stored *rules.Set) (*Shop, *rules.Set) {
	t.Helper()
	shop, err := Open(nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(shop.Close)
	set, _, err := shop.Rules(app, stored)
	if err != nil {
		t.Fatal(err)
	}
	return shop, set
}

func TestRulesAreSeededOnceAndThenOnlyRepointed(t *testing.T) {
	_, order := plan(t, OrderApp, nil)
	if _, again := plan(t, OrderApp, order); order == nil || again != nil {
		t.Errorf("the order app got %v, then %v", order, again)
	}

	own := &rules.Route{Meta: rules.Meta{Name: "mine", Desc: "d"}, Match: rules.Match{Paths: []string{"/**"}}, Upstreams: []string{"http://127.0.0.1:9"}}
	_, seeded := plan(t, GatewayApp, &rules.Set{Routes: []*rules.Route{own}})
	if len(seeded.Routes) != 4 || seeded.Routes[3] != own {
		t.Fatalf("the user's route is not kept, behind the shop's: %v", seeded.Routes)
	}
	seeded.Routes[0].Name, seeded.Limits = "renamed", nil
	shop, restarted := plan(t, GatewayApp, seeded)
	changes := rules.Diff(seeded, restarted, nil)
	if len(changes) != 3 || restarted.Routes[0].Upstreams[0] != "http://"+shop.catalogue.Addr().String() {
		t.Errorf("a restart changed %+v", changes)
	}
}

func TestTheCrowdRisesAndFalls(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var visits [12]int // by ten seconds
	scripted := 0
	for at := time.Duration(0); at < crowdCycle; {
		v, gap := nextVisit(random, at)
		visits[at/(10*time.Second)]++
		if v.user == "sneaker-bot" {
			scripted++
		}
		at += gap
	}
	if peak, lull := visits[2], visits[9]; peak < 2*lull || peak > 1200 || scripted < 300 {
		t.Errorf("visits by ten seconds: %v, %d of them scripted", visits, scripted)
	}
}

func TestTheShopTakesItsOldPortsAgain(t *testing.T) {
	first, stored := plan(t, GatewayApp, nil)
	first.Close()
	second, err := Open(stored)
	if err != nil {
		t.Fatal(err)
	}
	defer second.Close()
	if set, _, err := second.Rules(GatewayApp, stored); set != nil || err != nil {
		t.Errorf("a restart needs a release: %+v, %v", rules.Diff(stored, set, nil), err)
	}
}
