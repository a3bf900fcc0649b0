package nacos_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sluice-gateway/sluice/internal/nacos/nacostest"
	"github.com/sluice-gateway/sluice/test/harness"
)

// A registration lasts as long as its session, so a failed login must not end that.
func TestAFailedLoginEndsNoSession(t *testing.T) {
	t.Parallel()
	fake := nacostest.NewFake(t)
	fake.SetAuth(nacostest.Auth{Lifetime: time.Nanosecond}) // due for renewal at once
	client := fake.Client(t)
	must(t, client.Publish(t.Context(), "a", "1", ""))

	fake.SetAuth(nacostest.Auth{Status: http.StatusInternalServerError})
	before, _ := fake.Counts()
	harness.WaitUntil(t, "a renewal has failed", func() bool {
		_, err := client.Get(t.Context(), "a")
		must(t, err)
		logins, _ := fake.Counts()
		return logins > before
	})
	must(t, client.Publish(t.Context(), "a", "2", "1"))

	fake.RevokeTokens()
	wantError(t, client.Publish(t.Context(), "a", "3", "2"), "failed with HTTP 500")
	fake.SetAuth(nacostest.Auth{})
	must(t, client.Publish(t.Context(), "a", "3", "2"))
	if _, sessions := fake.Counts(); sessions != 1 {
		t.Errorf("it took %d sessions", sessions)
	}
}

func TestCredentialsDoNoHarmWhereAuthIsOff(t *testing.T) {
	t.Parallel()
	fake := nacostest.NewFake(t)
	fake.SetAuth(nacostest.Auth{Off: true, Status: http.StatusForbidden})
	client := fake.Client(t)
	must(t, client.Publish(t.Context(), "a", "1", ""))
	must(t, client.Publish(t.Context(), "a", "2", "1"))
	if logins, _ := fake.Counts(); logins != 1 {
		t.Errorf("it tried %d logins", logins)
	}
	fake.SetAuth(nacostest.Auth{OnlyV3: true})
	must(t, client.Publish(t.Context(), "a", "3", "2"))
}

func TestOnlyARefusedLoginIsBlamedOnThePassword(t *testing.T) {
	t.Parallel()
	fake := nacostest.NewFake(t)
	client := fake.Client(t)
	for status, cause := range map[int]string{
		http.StatusNotFound:            "context path",
		http.StatusInternalServerError: "its log has the cause",
		http.StatusBadGateway:          "a proxy",
		http.StatusFound:               "Nacos's own HTTP port",
	} {
		fake.SetAuth(nacostest.Auth{Status: status})
		_, err := client.Get(t.Context(), "a")
		wantError(t, err, cause)
		if err != nil && strings.Contains(err.Error(), "password") {
			t.Errorf("HTTP %d is blamed on the password: %v", status, err)
		}
	}
}
