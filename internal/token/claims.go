package token

import (
	"encoding/json"
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"
)

// earlyBy is how far, in seconds, an issuer's clock may be ahead, so that a token works as soon as it is issued.
const earlyBy = 5

// Claims are what a verified token says. They are safe for concurrent use.
type Claims struct {
	payload     string
	from, until float64 // Unix seconds
	// asked leads to the claims that rules have read, newest first, so that each is looked up once.
	asked atomic.Pointer[claim]
}

type claim struct {
	name   string
	values []string
	room   [1]string // for the usual single value: with many tokens, each further pointer is a cache miss
	next   *claim
}

// parseClaims returns nil unless the payload is a set of claims that meets the policy.
func parseClaims(payload []byte, policy Policy) *Claims {
	c := &Claims{payload: string(payload), from: math.Inf(-1), until: math.Inf(1)}
	root := gjson.Parse(c.payload)
	if !root.IsObject() || !json.Valid(payload) {
		return nil
	}
	issuer := root.Get("iss")
	if policy.Issuer != "" && issuer.Str != policy.Issuer {
		return nil
	}
	if policy.Audience != "" && !slices.Contains(texts(root.Get("aud")), policy.Audience) {
		return nil
	}
	for name, date := range map[string]*float64{"nbf": &c.from, "exp": &c.until} {
		switch value := root.Get(name); {
		case value.Type == gjson.Number:
			*date = value.Num
		case value.Exists():
			return nil
		}
	}
	return c
}

func (c *Claims) holdAt(now time.Time) bool {
	seconds := float64(now.UnixMilli()) / 1000
	return seconds+earlyBy >= c.from && seconds < c.until
}

// Values returns a claim's value, or each of a list. Do not change the result.
func (c *Claims) Values(name string) []string {
	newest := c.asked.Load()
	for asked := newest; asked != nil; asked = asked.next {
		if asked.name == name {
			return asked.values
		}
	}
	values := texts(lookUp(gjson.Parse(c.payload), name))
	if len(values) == 1 && (name == "scope" || name == "scp") { // RFC 8693 writes these lists with spaces
		values = strings.Fields(values[0])
	}
	read := &claim{name: name, next: newest}
	read.values = append(read.room[:0], values...)
	c.asked.Store(read)
	return read.values
}

// lookUp takes a dot for a step inward only if no claim has it in its name, as https://shop.example/plan has.
func lookUp(object gjson.Result, name string) (found gjson.Result) {
	if !object.IsObject() {
		return found
	}
	for key, value := range object.ForEach {
		if key.Str == name {
			return value
		}
		rest, isWithin := strings.CutPrefix(name, key.Str+".")
		if isWithin && !found.Exists() {
			found = lookUp(value, rest)
		}
	}
	return found
}

// texts leaves out what is empty, null or an object.
func texts(value gjson.Result) (values []string) {
	for _, item := range value.Array() {
		if text := item.String(); text != "" && item.Type != gjson.JSON {
			values = append(values, text)
		}
	}
	return values
}
