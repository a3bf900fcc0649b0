package nacos_test

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/internal/nacos"
	"github.com/sluice-gateway/sluice/internal/nacos/nacostest"
	"github.com/sluice-gateway/sluice/test/harness"
)

// TestContract holds the fake and a real server to the same behaviour.
func TestContract(t *testing.T) {
	t.Parallel()
	t.Run("fake", func(t *testing.T) { contract(t, nacostest.NewFake(t).Config(), true) })
	t.Run("server", func(t *testing.T) {
		_, given := nacostest.Given() // or else it is r-nacos, which is known not to be strict
		contract(t, nacostest.Server(t), given)
	})
}

func contract(t *testing.T, cfg nacos.Config, strict bool) {
	client := nacostest.Dial(t, cfg)
	publish := func(t *testing.T, dataID, content, previous string) {
		t.Helper()
		must(t, client.Publish(t.Context(), dataID, content, previous))
		t.Cleanup(func() { must(t, client.Delete(context.Background(), dataID)) })
	}
	read := func(t *testing.T, from *nacos.Client, dataID string) string {
		t.Helper()
		content, err := from.Get(t.Context(), dataID)
		must(t, err)
		return content
	}

	t.Run("a watch sees creation, change and deletion", func(t *testing.T) {
		const text = "{\"desc\": \"大促 <&> \\\" \\ud83d\\uded2\"}\r\n"
		expect := watch(t, client, "life.json")
		expect("")
		publish(t, "life.json", text, "")
		expect(text)
		watch(t, client, "life.json")(text)
		publish(t, "life.json", "[]", text)
		expect("[]")
		must(t, client.Delete(t.Context(), "life.json"))
		expect("")
	})
	t.Run("public is the default namespace", func(t *testing.T) {
		named := cfg
		named.Namespace = cmp.Or(cfg.Namespace, "public")
		expect := watch(t, nacostest.Dial(t, named), "public.json")
		expect("")
		publish(t, "public.json", "1", "")
		expect("1")
	})
	t.Run("groups are apart", func(t *testing.T) {
		publish(t, "group.json", "1", "")
		harness.WaitUntil(t, "it is readable", func() bool { return read(t, client, "group.json") == "1" })
		other, err := client.InGroup(cfg.Group + "_OTHER")
		must(t, err)
		if got := read(t, other, "group.json"); got != "" {
			t.Errorf("another group holds %q", got)
		}
	})
	if !strict {
		return
	}

	t.Run("the largest content fits", func(t *testing.T) {
		largest := strings.Repeat("x", nacos.MaxContent-len(`""`))
		expect := watch(t, client, "large.json")
		expect("")
		publish(t, "large.json", largest, "")
		expect(largest)
	})
	t.Run("a stale or second creation is refused", func(t *testing.T) {
		publish(t, "cas.json", "1", "")
		publish(t, "cas.json", "2", "1")
		for _, previous := range []string{"1", ""} {
			if err := client.Publish(t.Context(), "cas.json", "3", previous); !errors.Is(err, nacos.ErrConflict) {
				t.Errorf("publishing over %q: got %v, want a conflict", previous, err)
			}
		}
		publish(t, "cas.json", "4", "2")
	})
	t.Run("a swap of what was deleted creates it", func(t *testing.T) {
		publish(t, "gone.json", "2", "1")
	})
	t.Run("bad names are refused", func(t *testing.T) {
		wantError(t, client.PublishUnchecked(t.Context(), "not a name"), "refused with code 400")
	})
	t.Run("reads lag writes", func(t *testing.T) {
		for i := range 20 {
			dataID := "lag-" + strconv.Itoa(i)
			if publish(t, dataID, "1", ""); read(t, client, dataID) == "" {
				harness.WaitUntil(t, "it is readable", func() bool { return read(t, client, dataID) == "1" })
				return
			}
		}
		t.Error("20 writes could each be read at once")
	})
}
