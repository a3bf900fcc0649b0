package e2e

import (
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/nacos/nacostest"
	"github.com/sluice-gateway/sluice/test/browser"
	"github.com/sluice-gateway/sluice/test/harness"
)

const overtakenNotice = "Nothing was saved, as this was changed after you opened the page"

func (s terminal) wantStanding(name string, role record.Role, apps map[string]record.Role, disabled bool) {
	s.t.Helper()
	var team struct{ Users []record.User }
	s.API(http.MethodGet, "/users", nil, &team)
	var got record.Standing
	for _, user := range team.Users {
		if user.Name == name {
			got = user.Standing()
		}
	}
	if want := (record.Standing{Rights: record.Rights{Role: role, Apps: apps}, Disabled: disabled}); !reflect.DeepEqual(got, want) {
		s.t.Fatalf("%s is %+v, want %+v", name, got, want)
	}
}

func TestAStaleUserPageUndoesNothing(t *testing.T) {
	t.Parallel()
	s := terminal{t, harness.StartConsole(t)}
	s.ok("apps", "create", "shop")
	s.ok("users", "add", "wei", "--role=viewer", "--app-role=shop=admin", "--app-role=unborn=editor")
	b := browser.As(t, s.Console, "lin", "admin")
	left := map[string]record.Role{"unborn": record.Editor} // it has no field on the page

	b.Open("/team/wei")
	s.API(http.MethodPut, "/users/wei", claims{"role": "viewer", "apps": left, "disabled": true}, nil)
	b.Fill("role", "editor")
	b.Press("Save")
	b.WaitFor(overtakenNotice)
	s.wantStanding("wei", record.Viewer, left, true)
	b.Press("Save")
	s.wantStanding("wei", record.Editor, left, true)

	b.Open("/team/wei")
	s.ok("users", "set", "wei", "--role=none")
	b.Fill("role", "admin")
	b.Click("[name=disabled]")
	b.Press("Save")
	b.WaitFor(`someone else has changed this to "none"`)
	s.wantStanding("wei", record.NoRole, left, true)
	b.Press("Save")
	s.wantStanding("wei", record.Admin, left, false)
}

func TestTheAPIEnablesAUserOnlyWhenToldTo(t *testing.T) {
	t.Parallel()
	s := terminal{t, harness.StartConsole(t)}
	s.ok("users", "add", "wei", "--role=viewer")
	s.ok("users", "set", "wei", "--disabled")
	s.API(http.MethodPut, "/users/wei", claims{"role": "editor"}, nil)
	s.wantStanding("wei", record.Editor, nil, true)

	stale := claims{"role": "admin", "disabled": false, "base": claims{"role": "editor", "disabled": false}}
	if answer := s.Call(http.MethodPut, "/users/wei", stale); answer.Status != http.StatusConflict {
		t.Errorf("a stale edit gave %d %s", answer.Status, answer.Body)
	}
	s.wantStanding("wei", record.Editor, nil, true)
}

func TestOnlyTheNewestPasswordLinkWorks(t *testing.T) {
	t.Parallel()
	s := terminal{t, harness.StartConsole(t)}
	var first, second, others struct{ Link string }
	s.API(http.MethodPost, "/users", claims{"name": "lin", "role": "admin"}, &others)
	s.API(http.MethodPost, "/users", claims{"name": "wei", "role": "viewer"}, &first)
	s.API(http.MethodPost, "/users/wei/password-link", nil, &second)
	works := func(link string) bool {
		return !strings.Contains(harness.Send(t, http.MethodGet, link, "").Body, "has been used or has expired")
	}
	if works(first.Link) || !works(second.Link) || !works(others.Link) {
		t.Errorf("the first link works: %v; the second: %v; another user's: %v", works(first.Link), works(second.Link), works(others.Link))
	}
	s.ok("users", "set", "wei", "--disabled")
	s.API(http.MethodPut, "/users/wei", claims{"role": "viewer", "disabled": false}, nil)
	if works(second.Link) {
		t.Error("enabling a user revives the link that they had")
	}
}

func TestAStaleBindingPageUndoesNothing(t *testing.T) {
	t.Parallel()
	s := startJavaShop(t, nacostest.NewFake(t).Config())
	s.bind()
	b := browser.As(t, s.Console, "lin", "admin")
	b.Open("/apps/shop/bind")
	b.Fill("flow", "shop-flow")
	b.Press("Review change")

	s.bind("--token-server=127.0.0.1:18730")
	b.Fill("reason", "the app reads another data ID")
	b.Press("Bind")
	b.WaitFor(overtakenNotice)
	b.Press("Review change")
	b.Press("Bind")
	b.WaitFor("Nobody has edited")
	wantText(t, s.Call(http.MethodGet, "/apps/shop/sentinel", nil).Body, `"shop-flow"`, `"127.0.0.1:18730"`)
}
