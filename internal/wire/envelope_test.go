package wire

import (
	"bytes"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/internal/rules"
)

func testKey(seed byte) (ed25519.PublicKey, ed25519.PrivateKey) {
	private := ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, ed25519.SeedSize))
	return private.Public().(ed25519.PublicKey), private
}

var shopRelease = Release{App: "shop", Version: 7, Seq: 1800000000000, Rules: &rules.Set{Limits: []*rules.Limit{
	{Meta: rules.Meta{Name: "per-user", Desc: "<b> & 每人限购 \u2028"}, Resource: "orders", Threshold: 50},
}}}

func mustSeal(t testing.TB, key ed25519.PrivateKey) []byte {
	t.Helper()
	sealed, err := Seal(shopRelease, key)
	if err != nil {
		t.Fatal(err)
	}
	return sealed
}

func signed(t *testing.T, key ed25519.PrivateKey, release string) []byte {
	t.Helper()
	sealed, err := json.Marshal(envelope{Format: envelopeFormat, Signature: ed25519.Sign(key, []byte(release)), Release: []byte(release)})
	if err != nil {
		t.Fatal(err)
	}
	return sealed
}

func TestEnvelopeSurvivesTheUplink(t *testing.T) {
	public, private := testKey(1)
	message, err := json.Marshal(Down{Envelope: mustSeal(t, private)})
	if err != nil {
		t.Fatal(err)
	}
	var down Down
	if err := json.Unmarshal(message, &down); err != nil {
		t.Fatal(err)
	}
	if got, err := Open(down.Envelope, "shop", public); err != nil || !reflect.DeepEqual(got, shopRelease) {
		t.Errorf("opened %+v, %v", got, err)
	}
}

func TestTheSignatureCoversTheReleaseAsItStands(t *testing.T) {
	public, private := testKey(1)
	const release = `{ "app": "sh\u006fp",  "version": 7 }`
	signature, _ := json.Marshal(ed25519.Sign(private, []byte(release)))
	sealed := fmt.Appendf(nil, "{\n \"release\": %s ,\n \"note\": [], \"signature\": %s, \"format\": 1\n}\n", release, signature)
	if got, err := Open(sealed, "shop", public); err != nil || got.Version != 7 {
		t.Errorf("opened %+v, %v", got, err)
	}
}

func BenchmarkOpen(b *testing.B) {
	public, private := testKey(1)
	large := Release{App: "shop", Rules: &rules.Set{Limits: slices.Repeat(shopRelease.Rules.Limits, 10_000)}}
	sealed, err := Seal(large, private)
	for err == nil && b.Loop() {
		_, err = Open(sealed, "shop", public)
	}
	if err != nil {
		b.Fatal(err)
	}
}

func TestOpenRefuses(t *testing.T) {
	public, private := testKey(1)
	_, stranger := testKey(2)
	good := mustSeal(t, private)
	for name, c := range map[string]struct {
		sealed []byte
		want   string
	}{
		"another signer":  {mustSeal(t, stranger), ErrUntrusted.Error()},
		"an edited rule":  {bytes.Replace(good, []byte(":50"), []byte(":99"), 1), ErrUntrusted.Error()},
		"no signature":    {[]byte(`{"format":1,"release":{"app":"shop"}}`), ErrUntrusted.Error()},
		"a torn file":     {good[:len(good)/2], "not a Sluice envelope"},
		"a later format":  {bytes.Replace(good, []byte(`"format":1`), []byte(`"format":2`), 1), "format 2"},
		"another app":     {signed(t, private, `{"app":"blog"}`), `for app "blog"`},
		"a field of 2030": {signed(t, private, `{"app":"shop","rules":{"quotas":[]}}`), "may need an upgrade"},
	} {
		if _, err := Open(c.sealed, "shop", public); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: error %v, want %q", name, err, c.want)
		}
	}
	if _, err := Open(good, "shop", nil); !errors.Is(err, ErrUntrusted) {
		t.Errorf("with no key: %v", err)
	}
}

func TestKeyAsText(t *testing.T) {
	public, _ := testKey(1)
	if got, err := ParseKey(" " + FormatKey(public) + "\r\n"); err != nil || !got.Equal(public) {
		t.Errorf("parsed %x, %v", got, err)
	}
	if _, err := ParseKey(FormatKey(public[:31])); err == nil {
		t.Error("a short key was accepted")
	}
}

// However an envelope is changed, it opens to what was signed or not at all.
func FuzzOpen(f *testing.F) {
	public, private := testKey(1)
	f.Add(mustSeal(f, private))
	f.Add([]byte(`{"format":1,"signature":"","release":null}`))
	f.Fuzz(func(t *testing.T, sealed []byte) {
		if got, err := Open(sealed, "shop", public); err == nil && !reflect.DeepEqual(got, shopRelease) {
			t.Errorf("opened %+v, which nobody signed", got)
		}
	})
}
