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
