package wire

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"reflect"
	"slices"
)

// MaxMessage is the largest uplink message in bytes.
const MaxMessage = MaxEnvelope + 1<<20

// MaxValues bounds a JSON message to a console, as a value takes far more memory decoded than as text.
const MaxValues = 500_000

// WithinMaxValues goes by a message's commas. It leaves out the named fields, which hold files that have limits of their own.
func WithinMaxValues(message []byte, fileFields ...string) bool {
	values := func(text []byte) int { return bytes.Count(text, []byte(",")) }
	count := values(message)
	if count <= MaxValues {
		return true
	}
	// A struct and not a map, so that a message with very many fields takes no memory for them.
	fields := make([]reflect.StructField, len(fileFields))
	for i, name := range fileFields {
		tag := reflect.StructTag(fmt.Sprintf("json:%q", name))
		fields[i] = reflect.StructField{Name: fmt.Sprint("File", i), Type: reflect.TypeFor[json.RawMessage](), Tag: tag}
	}
	files := reflect.New(reflect.StructOf(fields))
	_ = json.Unmarshal(message, files.Interface()) // then it has none
	for _, file := range files.Elem().Fields() {
		count -= values(file.Bytes())
	}
	return count <= MaxValues
}

// EnvelopeField is the field of an Up that holds a file.
const EnvelopeField = "envelope"

// UplinkPath is where an instance of app opens its WebSocket, with its token
// as a bearer. Each message is one JSON text: an Up or a Down.
func UplinkPath(app string) string { return "/api/v1/apps/" + url.PathEscape(app) + "/uplink" }

// Up is a message from an instance. The first has Hello and Status. Then one
// follows each second, with no reports if need be, and one at each change of
// Status; a console drops an uplink that is silent for ten seconds.
type Up struct {
	Clock   int64    `json:"clock"` // the instance's time of sending, in Unix ms, by which a console corrects Report.Second
	Hello   *Hello   `json:"hello,omitempty"`
	Status  *Status  `json:"status,omitempty"`
	Reports []Report `json:"reports,omitempty"` // by rising N
	// Envelope is the instance's own, sent when Welcome.Seq is behind it, so
	// that a console restored from a backup can recover the live rules.
	Envelope json.RawMessage `json:"envelope,omitempty"`
	// Bans are those that began on the instance. It sends each until it has come back in a Down.
	Bans      []Ban `json:"bans,omitempty"`
	WantsBans bool  `json:"wantsBans,omitempty"` // some limit in force bans
	Leaving   bool  `json:"leaving,omitempty"`   // a clean stop: the instance is not lost
}

// OnlyCounts reports whether the message says nothing that the next will not say too, but for its reports.
func (u *Up) OnlyCounts() bool {
	return u.Hello == nil && u.Status == nil && len(u.Envelope) == 0 && len(u.Bans) == 0 && !u.Leaving
}

// Down is a message from a console. The first has Welcome. Every Up is
// answered by a Down, so an instance too can tell a dead link from a quiet one.
type Down struct {
	Welcome  *Welcome        `json:"welcome,omitempty"`
	Envelope json.RawMessage `json:"envelope,omitempty"`
	// Bans are the bans and lifts that this connection has not carried, in answer to a Hello or to WantsBans.
	Bans []Ban `json:"bans,omitempty"`
	// Ack is the highest Report.N of this boot that is stored. An instance sends
	// the later ones again after a reconnect; the console skips any it has.
	Ack   uint64 `json:"ack,omitempty"`
	Peers int    `json:"peers,omitempty"` // live instances that divide the app's cluster limits, this one included
	// CutOff is zero while all the app's Java clients reach a token server.
	CutOff CutOff `json:"cutOff,omitzero"`
}

// GatewayKind is the Hello.Kind of a gateway, whose only resources are its routes and groups.
const GatewayKind = "gateway"

// DecideKind is the Hello.Kind of an instance that decides for other proxies and for code.
const DecideKind = "decide"

// TokenServerKind is the Hello.Kind of an instance that decides cluster limits for Java clients.
const TokenServerKind = "token-server"

// Hello introduces an instance.
type Hello struct {
	ID      string `json:"id"`            // stays the same over restarts
	Boot    string `json:"boot"`          // random, or that of the run whose unsent counts it has; Report.N counts from 1 within it
	Run     string `json:"run,omitempty"` // random for each run
	Kind    string `json:"kind"`          // gateway, decide, service or token-server
	Host    string `json:"host"`
	Address string `json:"address,omitempty"`
}

// Welcome answers Hello.
type Welcome struct {
	Key string `json:"key"` // the console's public key, as FormatKey writes it
	Seq int64  `json:"seq"` // of the app's newest release, or the last before one of the instance's that is lost
	// Clock is the console's time, in Unix ms, by which an instance ends temporary changes.
	Clock int64 `json:"clock,omitempty"`
	// Handovers lead to Key from each key that it has replaced.
	Handovers Handovers `json:"handovers,omitempty"`
}

// FromFile is the Status.Source of an instance that has a rule file in place of releases.
const FromFile = "file"

// Status is what an instance runs now.
type Status struct {
	Version int64  `json:"version"` // in force and synced to disk; 0 if none
	Seq     int64  `json:"seq"`
	Source  string `json:"source,omitempty"` // console, nacos, snapshot, file or fallback
	Error   string `json:"error,omitempty"`  // why a newer release is not applied
	// TierSeq is that of the tier table in force, or nil without one.
	TierSeq *int64 `json:"tierSeq,omitempty"`
	// Rules lists only the rules that are not in their ordinary state.
	Rules []RuleState `json:"rules,omitempty"`
	Placement
	Side
	Signing
}

// MaxStates is how many rules a Status names in a message.
const MaxStates = 5000

var byUrgency = []string{StateShedding, StateOpen, StateHalfOpen, StateDegraded, StateUnenforced, StatePartly, StateSplit}

// CompareUrgency sorts the most urgent state first.
func CompareUrgency(a, b RuleState) int {
	return cmp.Compare(slices.Index(byUrgency, a.State), slices.Index(byUrgency, b.State))
}

// Cut returns the status with at most MaxStates rules, the most urgent first.
func (s Status) Cut() Status {
	s.Rules = slices.SortedStableFunc(slices.Values(s.Rules), CompareUrgency)[:min(len(s.Rules), MaxStates)]
	return s
}

// RuleState reports a breaker that is not closed, or a limit that is not exact.
type RuleState struct {
	Rule     string `json:"rule"`
	Resource string `json:"resource,omitempty"`
	State    string `json:"state"`
	Detail   string `json:"detail,omitempty"` // one sentence for the console to show
}

// The values of RuleState.State.
const (
	StateOpen     = "open"
	StateHalfOpen = "half-open"
	StateShedding = "shedding"
	StateDegraded = "degraded" // its keys overflowed, or Redis is away
	StateSplit    = "split"    // a cluster limit with no Redis, divided evenly

	// The instance has the rule, but cannot do what it says.
	StateUnenforced = "not enforced"
	StatePartly     = "partly enforced"
)
