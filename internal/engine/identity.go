package engine

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/sluice-gateway/sluice/internal/request"
	"github.com/sluice-gateway/sluice/internal/rules"
	"github.com/sluice-gateway/sluice/internal/token"
	"github.com/sluice-gateway/sluice/internal/wire"
)

// This file reads the keys jwt:CLAIM and body:FIELD. Unlike others, they may take a wait, and may be there but
// unreadable. So they are read before any count is touched, and kept for the rest of the call.

const authorizationHeader = "Authorization"

var errTwoTokens = &request.Unreadable{Status: http.StatusBadRequest, Message: "The request has two different Authorization headers."}

// UseTokens comes before the first Apply. Without it no token is believed.
func (e *Engine) UseTokens(authority *token.Authority) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.authority = authority
}

// identityRules is what a release has if any of its rules reads a token or a body.
type identityRules struct {
	verifier *token.Verifier // nil without an authority
	onTokens []string        // the rules that read one
	// bodiless has the name of each rule on a body that has met a call whose body cannot be read at all.
	bodiless sync.Map
}

// keyCheck has one rule's keys that are of a token or of a body.
type keyCheck struct {
	*rule
	limit  *limitRule // nil for a rule of another kind
	needed key        // the rule refuses a request in which these cannot be read
	wanted key        // of fairBy, which then takes them for missing
}

func (k *keyCheck) bind(to *resource) { to.keyChecks = append(to.keyChecks, k) }

// addIdentity comes after the rules are compiled.
func (c *compiler) addIdentity(set *rules.Set) {
	compiled := map[string]keyCheck{}
	for _, r := range c.limits {
		compiled[r.name] = keyCheck{rule: &r.rule, limit: r}
	}
	for _, r := range c.system {
		compiled[r.name] = keyCheck{rule: &r.rule}
	}
	var found identityRules
	for _, r := range set.All() {
		keys := slices.DeleteFunc(rules.AllKeysOf(r), func(k rules.Key) bool { return !rules.FromJWT.Reads(k) && !rules.FromBody.Reads(k) })
		if len(keys) == 0 || rules.ModeOf(r) == rules.Off {
			continue
		}
		c.identity = &found
		if slices.ContainsFunc(keys, rules.FromJWT.Reads) {
			found.onTokens = append(found.onTokens, r.Head().Name)
		}
		if check, ok := compiled[r.Head().Name]; ok { // an access list sees to its own key
			c.addKeyCheck(&check, r, keys)
		}
	}
	if c.authority != nil {
		jwt := set.Settings.JWT
		found.verifier = c.authority.Follow(token.Policy{JWKS: jwt.JWKS, Issuer: jwt.Issuer, Audience: jwt.Audience}, len(found.onTokens) > 0)
	}
}

func (c *compiler) addKeyCheck(check *keyCheck, r rules.Rule, keys []rules.Key) {
	check.wanted = newKey(keys)
	check.needed = newKey(slices.DeleteFunc(keys, func(k rules.Key) bool { return slices.Contains(rules.FairKeysOf(r), k) }))
	if check.limit == nil {
		check.bind(c.all)
	} else {
		c.put(check, rules.ResourceOf(r), rules.IsRegex(r))
	}
}

// callIdentity is what a call has read of its token and its body.
type callIdentity struct {
	tokenRead    bool
	claims       *token.Claims // nil without a token that is believed
	tokenProblem *request.Unreadable
	fields       []bodyField
	waited       int64 // for either, and not yet added to the call's time
}

type bodyField struct {
	name    string
	values  request.Values
	problem *request.Unreadable
}

func (c *Call) identity() *callIdentity {
	if c.read&readIdentity == 0 {
		c.read |= readIdentity
		clear(c.identityRead.fields)
		c.identityRead = callIdentity{fields: c.identityRead.fields[:0]}
	}
	return &c.identityRead
}

// token reads the call's token, if it has not yet.
func (c *Call) token() *callIdentity {
	id := c.identity()
	if id.tokenRead {
		return id
	}
	id.tokenRead = true
	lines := c.valuesOf(fromHeader, authorizationHeader)
	first := lines.First()
	switch {
	case slices.ContainsFunc(lines.Exact, func(line string) bool { return line != first }):
		id.tokenProblem = errTwoTokens
	case first == "" || c.release.identity == nil || c.release.identity.verifier == nil:
	case c.release.identity.verifier.WouldWait() && !c.enforcesToken(): // rules in shadow hold no request up
	default:
		began := Now()
		id.claims = c.release.identity.verifier.Verify(token.FromHeader(first))
		id.waited += Now() - began
	}
	return id
}

// enforcesToken reports whether the call is under an enforced rule that reads its token.
func (c *Call) enforcesToken() bool {
	for i := range c.members {
		in := &c.members[i]
		if slices.ContainsFunc(in.access, func(r *accessRule) bool { return !r.shadow && r.key.has(fromJWT) }) {
			return true
		}
		if slices.ContainsFunc(in.keyChecks, func(k *keyCheck) bool { return !k.shadow && k.wanted.has(fromJWT) && c.isUnder(k, in) }) {
			return true
		}
		// A limit has no keyCheck on its related resource.
		if slices.ContainsFunc(in.limits, func(u limitUse) bool { return !u.shadow && !u.checks() && u.key.has(fromJWT) }) {
			return true
		}
	}
	return false
}

func (c *Call) claimValues(name string) []string {
	claims := c.token().claims
	if claims == nil {
		return nil
	}
	return claims.Values(name)
}

// field reads a field of the call's body, if it has not yet. The result holds until the next is read.
func (c *Call) field(p *keyPart) *bodyField {
	id := c.identity()
	for i := range id.fields {
		if id.fields[i].name == p.name {
			return &id.fields[i]
		}
	}
	read := bodyField{name: p.name}
	if bodied, ok := c.request.(request.Bodied); ok {
		began := Now()
		read.values, read.problem = p.field.Read(bodied, c.bodyWait())
		id.waited += Now() - began
	}
	id.fields = append(id.fields, read)
	return &id.fields[len(id.fields)-1]
}

// bodyWait says how the call waits for its body: strictly if it is refused without, and briefly if that is only for rules in shadow.
func (c *Call) bodyWait() request.Wait {
	wait := request.Briefly
	for i := range c.members {
		in := &c.members[i]
		if slices.ContainsFunc(in.access, func(r *accessRule) bool { return !r.shadow && r.key.has(fromBody) }) {
			return request.Strictly
		}
		for _, k := range in.keyChecks {
			if k.shadow || !k.wanted.has(fromBody) || !c.isUnder(k, in) {
				continue
			}
			if k.needed.has(fromBody) {
				return request.Strictly
			}
			wait = request.Patiently
		}
	}
	return wait
}

func (c *Call) isUnder(k *keyCheck, in *member) bool {
	return k.limit == nil || c.isForCaller(k.limit, in)
}

// identityValues are all the readings of a claim or a field.
func (c *Call) identityValues(p *keyPart) request.Values {
	if p.source == fromJWT {
		return request.Values{Exact: c.claimValues(p.name)}
	}
	return c.field(p).values
}

// firstIdentityValue also notes if there are more.
func (c *Call) firstIdentityValue(p *keyPart) string {
	v := c.identityValues(p)
	if v.Several() {
		c.ambiguous = true
	}
	return v.First()
}

// unreadable reads the parts of k that are of a token or a body, and returns the first problem.
func (c *Call) unreadable(k key) (problem *request.Unreadable) {
	for i := 0; i < len(k) && problem == nil; i++ {
		switch k[i].source {
		case fromJWT:
			problem = c.token().tokenProblem
		case fromBody:
			problem = c.field(&k[i]).problem
		default:
		}
	}
	return problem
}

// checkKeys reads what the call's limits and system rules need, and returns the time after any wait for it.
func (c *Call) checkKeys(now int64) int64 {
	for i := range c.members {
		in := &c.members[i]
		if !c.showsBody() {
			c.noteBodiless(in)
		}
		for _, k := range in.keyChecks {
			if c.verdict.Refusal == nil && c.isUnder(k, in) {
				c.checkKey(k)
			}
		}
	}
	return now + c.identity().waited
}

// showsBody is false for what guard's Do, Transport and gRPC interceptors decide.
func (c *Call) showsBody() bool {
	_, isBodied := c.request.(request.Bodied)
	return isBodied && c.inbound
}

func (c *Call) noteBodiless(in *member) {
	for _, r := range in.access {
		if r.key.has(fromBody) {
			c.release.identity.noteBodiless(r.name)
		}
	}
	for _, k := range in.keyChecks {
		if k.needed.has(fromBody) && c.isUnder(k, in) {
			c.release.identity.noteBodiless(k.name)
		}
	}
}

func (r *identityRules) noteBodiless(rule string) {
	if _, noted := r.bodiless.Load(rule); !noted {
		r.bodiless.Store(strings.Clone(rule), nil) // the clone keeps the look-up from allocating
	}
}

func (c *Call) checkKey(k *keyCheck) {
	for i := range k.wanted {
		_ = c.unreadable(k.wanted[i : i+1]) // read now, but no cause to refuse
	}
	if problem := c.unreadable(k.needed); problem != nil {
		c.refuseUnreadable(k.rule, problem)
	}
}

func (c *Call) refuseUnreadable(r *rule, problem *request.Unreadable) {
	c.ambiguous = true // so that a rule in shadow, which goes on to count the call, does so once
	c.refuseWith(r, newRefusal(r.name, r.refusal.Kind, problem.Status, problem.Message, rules.Answer{}))
}

const bodyUnseen = "This rule has met calls of Do, Transport or gRPC, which show no body, so for those its key is missing."

// bodyStates marks the rules on a body that have met calls which show none.
func (rel *release) bodyStates() (states []wire.RuleState) {
	if rel.identity == nil {
		return nil
	}
	for name := range rel.identity.bodiless.Range {
		states = append(states, wire.RuleState{Rule: name.(string), State: wire.StateDegraded, Detail: bodyUnseen})
	}
	return states
}

// tokenStates marks the rules that read a token while tokens cannot be verified as they should.
func (rel *release) tokenStates() (states []wire.RuleState) {
	if rel.identity == nil || rel.identity.verifier == nil {
		return nil
	}
	problem := rel.identity.verifier.Problem()
	if problem == nil {
		return nil
	}
	text := problem.Error()
	sentence := string(unicode.ToUpper(rune(text[0]))) + strings.TrimSuffix(text[1:], ".") + "."
	if errors.Is(problem, token.ErrNoMeans) { // spelled out, as pages translate it
		sentence = "No token can be verified, as settings.jwt has no jwks and the instance has no --jwt-secret."
	}
	for _, name := range rel.identity.onTokens {
		states = append(states, wire.RuleState{Rule: name, State: wire.StateDegraded, Detail: sentence})
	}
	return states
}
