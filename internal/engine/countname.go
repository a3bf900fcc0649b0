package engine

import (
	"crypto/sha256"
	"encoding/base64"
	"strconv"

	"github.com/sluice-gateway/sluice/internal/rules"
)

// What a count's name is made from. All instances must agree on these, whatever their version.
const (
	ofValue      = 'v'
	ofRange      = 'h' // an exception within an IPv6 site
	ofStandIn    = 'i' // the client's address, for a key that is missing
	ledgerKeyLen = 15  // bytes of the hash
)

// countName names one count of a limit as every instance does. It tells apart what identify does,
// and is hashed so that no secret leaves the instance. It is zero for a limit's only count.
type countName [ledgerKeyLen]byte

func (n countName) String() string {
	if n == (countName{}) {
		return ""
	}
	return base64.RawURLEncoding.EncodeToString(n[:])
}

// parseCountName reads what String wrote.
func parseCountName(text string) (n countName, ok bool) {
	raw, err := base64.RawURLEncoding.DecodeString(text)
	copy(n[:], raw)
	return n, err == nil && (len(raw) == 0 || len(raw) == len(n))
}

// ledgerKey is the name of a cluster claim's count.
func (c *Call) ledgerKey(cl *claim) string {
	c.givenKey = cl.givenKey
	return c.countName(cl.limitRule, cl.in).String()
}

func (c *Call) countName(r *limitRule, in *member) countName {
	var kind int64
	value := c.keyValue(r.key, in)
	switch {
	case value != "":
		kind = ofValue
		value = c.canonical(r.key, value)
		if r.key.isOnly(fromIP) && r.exceptions != nil {
			if e, ok := r.exceptions.findAddr(c.keyClient()); ok && e.withinSite {
				kind = ofRange
			}
		}
	case len(r.key) > 0 && r.missing == rules.MissingIP:
		kind = ofStandIn
	}
	var resource, origin string
	if r.perMatch {
		resource = in.id
	}
	if r.origin == rules.OriginOther {
		origin = c.origin()
	}
	if kind == 0 && resource == "" && origin == "" {
		return countName{}
	}
	text := strconv.AppendInt(c.nameText[:0], kind, 10)
	text = strconv.AppendQuote(append(text, ' '), resource)
	text = strconv.AppendQuote(append(text, ' '), origin)
	text = append(append(text, ' '), value...)
	if kind == ofStandIn {
		text = appendClient(text, c.client())
	}
	c.nameText = text
	sum := sha256.Sum256(text)
	return countName(sum[:ledgerKeyLen])
}
