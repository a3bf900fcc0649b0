package wire

import (
	"crypto/ed25519"
	"math"
	"strings"
	"testing"

	"github.com/sluice-gateway/sluice/internal/rules"
)

func TestTheSizeThatIsCheckedIsThatOfTheEnvelope(t *testing.T) {
	for _, file := range []string{`{}`, `
settings: {originHeader: X-Caller}
limits:
  - {name: a, desc: "<b> & 秒杀 🛒 \u2028", resource: "*", threshold: 0, refusal: {status: 503}}
  - {name: b, desc: d, resource: "*", algorithm: adaptive}
access: [{name: c, desc: d, resource: "*", key: [ip], deny: [10.0.0.1]}]`} {
		set, err := rules.Parse([]byte(file))
		if err != nil {
			t.Fatal(err)
		}
		widest := Release{App: strings.Repeat("a", longestAppName), Version: math.MaxInt64, Seq: math.MaxInt64, Rules: set}
		sealed, err := Seal(widest, ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
		if err != nil {
			t.Fatal(err)
		}
		if size, err := sealedSize(set); err != nil || size != len(sealed) {
			t.Errorf("%s: got %d, %v; want %d", file, size, err, len(sealed))
		}
	}
}

func TestAnEditIsTooLargeJustWhenItsWholeSetIs(t *testing.T) {
	limit := func(name string, descBytes int) *rules.Limit {
		return &rules.Limit{Meta: rules.Meta{Name: name, Desc: strings.Repeat("d", descBytes)}, Resource: "r"}
	}
	const room = 2000
	base := &rules.Set{Limits: []*rules.Limit{limit("a", 1), limit("b", 3*room), limit("c", MaxEnvelope-4*room), limit("d", 1)}}
	baseSize, err := sealedSize(base)
	if err != nil {
		t.Fatal(err)
	}
	for what, c := range map[string]struct {
		edited *rules.Set
		fits   bool
	}{
		"a small rule is added": {base.With("", limit("e", 1)), true},
		"a large one is":        {base.With("", limit("e", room)), false},
		"a large one shrinks":   {base.With("b", limit("b", 2*room)), true},
		"it grows":              {base.With("b", limit("b", 4*room)), false},
	} {
		if err := CheckEditedSize(c.edited, base, baseSize); (err == nil) != c.fits {
			t.Errorf("%s: %v", what, err)
		}
	}
}
