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
	size, err := sealedSize(set)
	if err != nil || size <= MaxEnvelope {
		return err
	}
	return rules.Problems{rules.Problem{}.Saying("the release would be %d bytes, and Nacos takes at most %d; split the app", size, MaxEnvelope)}
}

// CheckEditedSize is CheckSize for an edit of a set whose envelope has that size. It encodes only what is new, unless that leaves a doubt.
func CheckEditedSize(set, base *rules.Set, baseSize int) error {
	own := set.Unshared(base)
	if len(own) <= len(set.All())/2 { // or little would be saved
		if added, err := sealedSize(rules.NewSet(set.Settings, own)); err == nil && baseSize+added <= MaxEnvelope {
			return nil
		}
	}
	return CheckSize(set)
}

// sealedSize is that of the largest envelope of a set, with no annex. It spares a review the signing of megabytes.
func sealedSize(set *rules.Set) (int, error) {
	anyKey := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	widest := Release{App: strings.Repeat("a", longestAppName), Version: math.MaxInt64, Seq: math.MaxInt64, Rules: new(rules.Set)}
	empty, err := Seal(widest, anyKey)
	if err != nil {
		return 0, err
	}
	content, err := encode(set.LimitsLast())
	return len(empty) - len("{}") + len(content), err
}
