// Package wire is what a console and an instance say to each other: signed
// releases one way, counts and status the other.
package wire

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/sluice-gateway/sluice/internal/rules"
)

// MaxEnvelope is the largest envelope in bytes. Nacos caps a message at 10 MiB
// after escaping it as a JSON string, which adds up to a quarter to rules.
const MaxEnvelope = 7 << 20

const envelopeFormat = 1

// ErrUntrusted means that an envelope was not signed by the trusted key.
var ErrUntrusted = errors.New("the envelope is not signed by the trusted key")

// Release is one version of an app's whole rule set. Instances order releases
// by Seq, which keeps rising even when a restored database reuses a Version.
type Release struct {
	App     string     `json:"app"`
	Version int64      `json:"version"`
	Seq     int64      `json:"seq"`
	Rules   *rules.Set `json:"rules"`
	// Identities lets an instance keep a renamed rule's counts, whichever release it ran before.
	Identities rules.Identities `json:"-"`
	// Ends are those of the temporary changes in Rules, soonest first.
	Ends []End `json:"-"`
	// Canary, if there is one, has other rules for some of the instances.
	Canary *Canary `json:"-"`
	// Handovers lead to the key that signs. Seal writes them, and HandoversIn reads them: each has its own signature.
	Handovers Handovers `json:"-"`
}

// The signature covers the bytes of Release exactly as they stand.
type envelope struct {
	Format    int            `json:"format"`
	Signature []byte         `json:"signature"`
	Release   jsontext.Value `json:"release"`
	// These annexes stand outside Release, in which an older instance would refuse a field that
	// it does not know. The signature of each covers Signature too, which ties it to one release.
	Identities          jsontext.Value `json:"identities"`
	IdentitiesSignature []byte         `json:"identitiesSignature"`
	Ends                jsontext.Value `json:"ends"`
	EndsSignature       []byte         `json:"endsSignature"`
	Canary              jsontext.Value `json:"canary"`
	CanarySignature     []byte         `json:"canarySignature"`
}

// DataID is the Nacos config that holds app's envelope.
func DataID(app string) string { return app + "-sluice.json" }

// Seal signs r and returns its envelope, which is JSON.
func Seal(r Release, key ed25519.PrivateKey) ([]byte, error) {
	release, err := encode(r)
	if err != nil {
		return nil, fmt.Errorf("encode release: %w", err)
	}
	head, signature := signedHead(release, key)
	for _, annex := range []struct {
		name    string
		content any
		present bool
	}{{"identities", r.Identities, len(r.Identities) > 0}, {"ends", r.Ends, len(r.Ends) > 0}, {"canary", r.Canary, r.Canary != nil}} {
		if !annex.present {
			continue
		}
		content, err := encode(annex.content)
		if err != nil {
			return nil, fmt.Errorf("encode %s: %w", annex.name, err)
		}
		signed := base64.StdEncoding.EncodeToString(ed25519.Sign(key, slices.Concat(signature, content)))
		head = fmt.Appendf(head, `%q:%s,%q:%q,`, annex.name, content, annex.name+"Signature", signed)
	}
	if len(r.Handovers) > 0 {
		handovers, err := encode(r.Handovers)
		if err != nil {
			return nil, fmt.Errorf("encode handovers: %w", err)
		}
		head = fmt.Appendf(head, `"handovers":%s,`, handovers)
	}
	return slices.Concat(head, []byte(`"release":`), release, []byte("}")), nil
}

// signedHead signs the content of an envelope, and returns how that starts.
func signedHead(content []byte, key ed25519.PrivateKey) (head, signature []byte) {
	signature = ed25519.Sign(key, content)
	return fmt.Appendf(nil, `{"format":%d,"signature":%q,`, envelopeFormat, base64.StdEncoding.EncodeToString(signature)), signature
}

// encode gives JSON that any Nacos can store. It cannot be escaped once it is signed.
func encode(v any) ([]byte, error) {
	document, err := json.Marshal(v)
	return EscapeWide(document), err
}

// openSigned decodes the content of an envelope if key signed it. what names the content in an error.
func openSigned(sealed []byte, key ed25519.PublicKey, what string, into any) (e envelope, err error) {
	// encoding/json would scan it all to check it, and again to find the end of the release.
	if err := jsonv2.Unmarshal(sealed, &e, jsontext.AllowDuplicateNames(true)); err != nil {
		return e, fmt.Errorf("not a Sluice envelope: %w", err)
	}
	if e.Format != envelopeFormat {
		return e, fmt.Errorf("the envelope has format %d, and this Sluice reads format %d", e.Format, envelopeFormat)
	}
	if len(key) != ed25519.PublicKeySize || !ed25519.Verify(key, e.Release, e.Signature) {
		return e, ErrUntrusted
	}
	// Enforcing a rule without a field that a newer console gave it could widen it.
	dec := json.NewDecoder(bytes.NewReader(e.Release))
	dec.DisallowUnknownFields()
	if err := dec.Decode(into); err != nil {
		return e, fmt.Errorf("this Sluice cannot read the %s, and may need an upgrade: %w", what, err)
	}
	return e, nil
}

// Open returns the release in sealed if key signed it and it is app's.
func Open(sealed []byte, app string, key ed25519.PublicKey) (Release, error) {
	r := Release{Rules: new(rules.Set)}
	e, err := openSigned(sealed, key, "release", &r)
	if err != nil {
		return Release{}, err
	}
	if r.App != app {
		return Release{}, fmt.Errorf("the envelope is for app %q, not %q", r.App, app)
	}
	if err := e.openAnnex(e.Identities, e.IdentitiesSignature, key, &r.Identities); err != nil {
		return Release{}, fmt.Errorf("read the rules' identities: %w", err)
	}
	if err := e.openAnnex(e.Ends, e.EndsSignature, key, &r.Ends); err != nil {
		return Release{}, fmt.Errorf("read the ends of temporary changes: %w", err)
	}
	if err := e.openAnnex(e.Canary, e.CanarySignature, key, &r.Canary); err != nil {
		return Release{}, fmt.Errorf("read the canary: %w", err)
	}
	return r, nil
}

func (e envelope) openAnnex(content, signature []byte, key ed25519.PublicKey, into any) error {
	if len(content) == 0 {
		return nil
	}
	if !ed25519.Verify(key, slices.Concat(e.Signature, content), signature) {
		return ErrUntrusted
	}
	return json.Unmarshal(content, into)
}

// FormatKey writes a public key as --trust takes it.
func FormatKey(key ed25519.PublicKey) string { return base64.StdEncoding.EncodeToString(key) }

// ParseKey reads what FormatKey wrote.
func ParseKey(text string) (ed25519.PublicKey, error) {
	key, err := base64.StdEncoding.DecodeString(strings.TrimSpace(text))
	if err != nil || len(key) != ed25519.PublicKeySize {
		return nil, errors.New("a signing key is 44 characters of Base64, as the console's Instances page shows it")
	}
	return key, nil
}
