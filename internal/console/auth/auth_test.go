package auth_test

import (
	"net/netip"
	"testing"

	"github.com/sluice-gateway/sluice/internal/api/record"
	"github.com/sluice-gateway/sluice/internal/console/auth"
	"github.com/sluice-gateway/sluice/internal/console/store"
	"github.com/sluice-gateway/sluice/internal/console/store/pgtest"
	"github.com/sluice-gateway/sluice/internal/fault"
)

const password = "correct horse"

var office, elsewhere = netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("192.0.2.2")

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func wantFault(t *testing.T, what string, err error, kind fault.Kind) {
	t.Helper()
	if !fault.Is(err, kind) {
		t.Errorf("%s: got %v, want a fault of kind %d", what, err, kind)
	}
}

func errOf[T any](_ T, err error) error { return err }

// withAdmin returns a service whose first admin is lin, and her session.
func withAdmin(t *testing.T) (*auth.Service, record.Actor, string) {
	db := must(store.Open(t.Context(), pgtest.URL(t)))
	t.Cleanup(db.Close)
	s := auth.New(db, "")
	used, spare := must(s.SetupLink(t.Context())), must(s.SetupLink(t.Context()))
	wantFault(t, "a short password", errOf(s.UseLink(t.Context(), used, "lin", "short", office)), fault.Invalid)
	session := must(s.UseLink(t.Context(), used, " lin ", password, office))
	for _, link := range []string{used, spare, ""} {
		wantFault(t, "a set-up link once there is an admin", errOf(s.UseLink(t.Context(), link, "mallory", password, office)), fault.NotFound)
	}
	return s, must(s.Session(t.Context(), session)), session
}

func TestFailedLoginsAreThrottledByAddress(t *testing.T) {
	t.Parallel()
	s, _, _ := withAdmin(t)
	for range 10 {
		wantFault(t, "a wrong password", errOf(s.Login(t.Context(), "lin", "guess", elsewhere)), fault.Unauthenticated)
	}
	wantFault(t, "the eleventh attempt", errOf(s.Login(t.Context(), "LIN", password, elsewhere)), fault.Throttled)
	must(s.Login(t.Context(), "LIN", password, office))
	wantFault(t, "an empty token with no bootstrap token", errOf(s.Bearer(t.Context(), "")), fault.Unauthenticated)
}

func TestDisablingEndsEveryWayIn(t *testing.T) {
	t.Parallel()
	s, lin, _ := withAdmin(t)
	rights := record.Rights{Role: record.Editor}
	link := must(s.AddUser(t.Context(), lin, "wei", "", rights))
	wantFault(t, "no password yet", errOf(s.Login(t.Context(), "wei", "", office)), fault.Unauthenticated)
	wantFault(t, "the same name in capitals", errOf(s.AddUser(t.Context(), lin, "WEI", "", rights)), fault.Conflict)
	session := must(s.UseLink(t.Context(), link, "", password, office))
	_, token, err := s.IssueToken(t.Context(), must(s.Session(t.Context(), session)), "", "ci")
	if err != nil {
		t.Fatal(err)
	}
	_, _, err = s.IssueToken(t.Context(), must(s.Bearer(t.Context(), token)), "", "another")
	wantFault(t, "a token that makes a token", err, fault.Forbidden)
	link = must(s.PasswordLink(t.Context(), lin, "wei"))

	if err := s.UpdateUser(t.Context(), lin, "wei", record.UserEdit{Rights: rights, Disabled: new(true)}); err != nil {
		t.Fatal(err)
	}
	wantFault(t, "the session", errOf(s.Session(t.Context(), session)), fault.Unauthenticated)
	wantFault(t, "the token", errOf(s.Bearer(t.Context(), token)), fault.Unauthenticated)
	wantFault(t, "the password", errOf(s.Login(t.Context(), "wei", password, office)), fault.Unauthenticated)
	wantFault(t, "the link", errOf(s.UseLink(t.Context(), link, "", password, office)), fault.NotFound)
}

func TestTheLastAdminStays(t *testing.T) {
	t.Parallel()
	s, lin, _ := withAdmin(t)
	wantFault(t, "demoting", s.UpdateUser(t.Context(), lin, "lin", record.UserEdit{Rights: record.Rights{Role: record.Editor}}), fault.Invalid)
	wantFault(t, "disabling", s.UpdateUser(t.Context(), lin, "lin", record.UserEdit{Rights: lin.Rights, Disabled: new(true)}), fault.Invalid)
}

func TestANewPasswordEndsOtherSessions(t *testing.T) {
	t.Parallel()
	s, lin, old := withAdmin(t)
	wantFault(t, "a wrong current password", errOf(s.ChangePassword(t.Context(), lin, "guess", "another horse", office)), fault.Invalid)
	must(s.Session(t.Context(), must(s.ChangePassword(t.Context(), lin, password, "another horse", office))))
	wantFault(t, "the old session", errOf(s.Session(t.Context(), old)), fault.Unauthenticated)
}
