package wire

import (
	"crypto/ed25519"
	"math"
	"strings"

	"github.com/sluice-gateway/sluice/internal/rules"
)

// longestAppName is what a console allows.
const longestAppName = 100

// CheckSize refuses, as a rules.Problems, a set that is too large for a release of any app. It needs no console.
func CheckSize(set *rules.Set) error {
	anyKey := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	sealed, err := Seal(Release{App: strings.Repeat("a", longestAppName), Version: math.MaxInt64, Seq: math.MaxInt64, Rules: set}, anyKey)
	if err != nil || len(sealed) <= MaxEnvelope {
		return err
	}
	return rules.Problems{rules.Problem{}.Saying("the release would be %d bytes, and Nacos takes at most %d; split the app", len(sealed), MaxEnvelope)}
}
