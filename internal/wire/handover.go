package wire

import (
	"crypto/ed25519"
	"slices"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// handoverLabel starts what a Handover signs. All else that a key signs starts with JSON or with a signature.
const handoverLabel = "Sluice hands its signing key over to "

// A Handover is a signing key's word that another has taken its place. Keys are as FormatKey writes them.
type Handover struct {
	From      string `json:"from"`
	To        string `json:"to"`
	Signature []byte `json:"signature"`
}

// Handovers are all the replacements of a console's key, oldest first. Every envelope has them
// all, so that an instance finds its way from whichever key it knows.
type Handovers []Handover

// PublicKey gives the half of key that instances trust.
func PublicKey(key ed25519.PrivateKey) ed25519.PublicKey {
	return ed25519.PublicKey(key[ed25519.SeedSize:])
}

// Then returns the handovers with one more at their end.
func (all Handovers) Then(from ed25519.PrivateKey, to ed25519.PublicKey) Handovers {
	next := Handover{From: FormatKey(PublicKey(from)), To: FormatKey(to)}
	next.Signature = ed25519.Sign(from, []byte(handoverLabel+next.To))
	return append(slices.Clone(all), next)
}

// Follow returns the last key that the handovers lead to from key, or else key itself.
func (all Handovers) Follow(key ed25519.PublicKey) ed25519.PublicKey {
	for _, h := range all {
		if len(key) != ed25519.PublicKeySize || h.From != FormatKey(key) {
			continue
		}
		next, err := ParseKey(h.To)
		if err != nil || !ed25519.Verify(key, []byte(handoverLabel+h.To), h.Signature) {
			break
		}
		key = next
	}
	return key
}

// Retire reports whether key is one that the handovers replace.
func (all Handovers) Retire(key string) bool {
	return slices.ContainsFunc(all, func(h Handover) bool { return h.From == key })
}

// HandoversIn returns those of an envelope, unchecked. What is no envelope has none.
func HandoversIn(sealed []byte) Handovers {
	var e struct {
		Handovers Handovers `json:"handovers"`
	}
	_ = jsonv2.Unmarshal(sealed, &e, jsontext.AllowDuplicateNames(true))
	return e.Handovers
}

// Signing is the part of a Status that says which signing key an instance goes by.
type Signing struct {
	// TakesHandovers is false for an instance from before a key could be replaced.
	TakesHandovers bool `json:"takesHandovers,omitempty"`
	// Key signed the release on its disk. With no release, it is the key that the instance expects.
	Key string `json:"signingKey,omitempty"`
	// Trust is the key that it was started with, and would start from with an empty disk.
	Trust string `json:"trust,omitempty"`
}

// InstanceHeader has Hello.ID when an instance dials, so that a console can tell whose token it refuses.
const InstanceHeader = "Sluice-Instance"
