package nacos_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/nacos"
	"github.com/sluice-gateway/sluice/internal/nacos/nacostest"
)

type headcount struct {
	members int
	err     error
}

type roll chan headcount

func join(t *testing.T, client *nacos.Client, service string) roll {
	t.Helper()
	counts := make(roll, 1000)
	must(t, client.Join(service, "a test", false, func(members, _ int, err error) { counts <- headcount{members, err} }))
	return counts
}

func (r roll) await(t *testing.T, members int) {
	t.Helper()
	r.awaitTrouble(t, members, "")
}

// awaitTrouble passes over other counts. Trouble "" is none.
func (r roll) awaitTrouble(t *testing.T, members int, trouble string) {
	t.Helper()
	var got headcount
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); {
		got = next(t, r)
		if got.members == members && (got.err == nil) == (trouble == "") && strings.Contains(fmt.Sprint(got.err), trouble) {
			return
		}
	}
	t.Fatalf("the last count is %+v, want %d members and trouble %q", got, members, trouble)
}

func TestNamingCountsMembers(t *testing.T) {
	t.Parallel()
	for name, cfg := range map[string]nacos.Config{"fake": nacostest.NewFake(t).Config(), "server": nacostest.Server(t)} {
		t.Run(name, func(t *testing.T) {
			first, second := nacostest.Dial(t, cfg), nacostest.Dial(t, cfg)
			shop, bank := join(t, first, "shop"), join(t, first, "bank")
			if got := next(t, shop); got != (headcount{members: 1}) {
				t.Errorf("the first count is %+v", got)
			}
			if got := next(t, join(t, second, "shop")); got != (headcount{members: 2}) {
				t.Errorf("the second member's first count is %+v", got)
			}
			shop.await(t, 2)
			bank.await(t, 1)

			first.DropNaming()
			join(t, nacostest.Dial(t, cfg), "shop").await(t, 3)
			shop.await(t, 3)
			second.Close()
			shop.await(t, 2)
		})
	}
}

func TestAMemberHearsOfAnOutageAndJoinsAgain(t *testing.T) {
	t.Parallel()
	fake := nacostest.NewFake(t)
	counts := join(t, fake.Client(t), "shop")
	join(t, fake.Client(t), "shop")
	counts.await(t, 2)
	fake.SetDown(true)
	counts.awaitTrouble(t, 0, "cannot connect")
	fake.SetDown(false)
	counts.await(t, 2)
}

func TestAMemberThatNacosDoesNotShowIsTold(t *testing.T) {
	t.Parallel()
	fake := nacostest.NewFake(t)
	fake.SetLag(time.Hour)
	counts := join(t, fake.Client(t), "shop")
	counts.awaitTrouble(t, 1, "is not listed")
	fake.SetLag(0)
	counts.await(t, 1)
}

func TestAUserWhoMayOnlyReadCountsTheOthersAndSeldomAsksAgain(t *testing.T) {
	t.Parallel()
	fake := nacostest.NewFake(t)
	join(t, fake.Client(t), "shop").await(t, 1)
	fake.SetAuth(nacostest.Auth{ReadOnly: true})
	began := time.Now()
	counts := join(t, fake.Client(t), "shop")
	counts.awaitTrouble(t, 2, "access denied")

	fake.SetAuth(nacostest.Auth{})
	counts.await(t, 2)
	if took := time.Since(began); took < nacos.AskAgainAfter {
		t.Errorf("it asked again within %v", took)
	}
}

func TestAMemberThatIsListedLateStillCountsTheOthersSoon(t *testing.T) {
	t.Parallel()
	fake := nacostest.NewFake(t)
	join(t, nacostest.Dial(t, fake.Config()), "shop").await(t, 1)
	fake.SetLag(2900 * time.Millisecond) // longer than an instance holds its rules back
	if got := next(t, join(t, nacostest.Dial(t, fake.Config()), "shop")); got.members != 2 || got.err == nil {
		t.Errorf("the first count is %+v, want 2 members before it is listed", got)
	}
}
