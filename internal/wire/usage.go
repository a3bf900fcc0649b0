package wire

import (
	"encoding/binary"
	"errors"
	"iter"
	"net/url"
	"slices"
	"unicode/utf8"
)

// An app's usage is a log in the console. Each instance appends what it has spent, and reads what all have.
// Times are in Unix milliseconds, on the console's clock.

// UsagePath is where an instance of app posts a UsageUp, with its token as a bearer, and is answered by a UsageDown.
func UsagePath(app string) string { return "/api/v1/apps/" + url.PathEscape(app) + "/usage/exchange" }

// UsageUp is a report to store, and what to read after it. An answer means that the report is stored.
type UsageUp struct {
	Report *UsageReport `json:"report,omitempty"`
	// Load asks for a page of the stored totals.
	Load *UsagePlace `json:"load,omitempty"`
	// After asks for the log after that Seq.
	After *int64 `json:"after,omitempty"`
}

// UsageReport is what an instance has spent since its last one. The console skips it unless N is the sender's highest yet.
type UsageReport struct {
	Sender  string       `json:"sender"` // random for each run
	N       int64        `json:"n"`
	Batches []UsageBatch `json:"batches"`
}

// UsagePlace is the last count of a page, or zero for before the first.
type UsagePlace struct {
	Rule  string `json:"rule,omitempty"`
	Count []byte `json:"count,omitempty"`
}

// UsageDown is a page of totals, or a stretch of the log.
type UsageDown struct {
	Clock   int64        `json:"clock"`
	Batches []UsageBatch `json:"batches,omitempty"`
	// Seq is how much of the log the answer covers.
	Seq int64 `json:"seq"`
	// Stored is where the report ends in the log, if this exchange put it there.
	Stored int64 `json:"stored,omitempty"`
	// Next is where the next page starts, if there is one.
	Next *UsagePlace `json:"next,omitempty"`
	// More says that the log goes on.
	More bool `json:"more,omitempty"`
	// Gone says that the log no longer reaches back so far, so the totals must be loaded again.
	Gone bool `json:"gone,omitempty"`
}

// UsageBatch is spendings under one limit.
type UsageBatch struct {
	Rule   string `json:"rule"`             // its identity, which survives renames
	Keep   int64  `json:"keep"`             // how long after its time a spending can matter
	Spent  []byte `json:"spent"`            // packed by Add
	Labels []byte `json:"labels,omitempty"` // one for each spending; they never leave the console
	Seq    int64  `json:"seq,omitempty"`
	// Reset makes each entry an order to forget what its count had spent until then.
	Reset bool `json:"reset,omitempty"`
}

// CountID names one count of a limit. Its first byte says how.
type CountID [17]byte

// The first bytes of a CountID.
const (
	// CountByName is followed by the hash that names the count in Redis too.
	CountByName = iota
	// CountByHasher is what a key spent on one instance before the limit was shared, under the hash that only that instance gave it.
	CountByHasher
	// CountOfHasher is no count, but the 16 bytes with which others can work out that instance's hashes.
	CountOfHasher
	// CountKept is the part of a CountByName that answers have kept, under a limit that bans.
	CountKept
	// CountOfNotice is no count, but says that a key is running short, so that all its calls must wait for the log.
	CountOfNotice
	// CountOfStray is no count, but says that an instance has lost Redis.
	CountOfStray
	// CountOfLedger answers that: another instance still has Redis.
	CountOfLedger
)

// Kept names the CountKept of a CountByName.
func (id CountID) Kept() CountID {
	id[0] = CountKept
	return id
}

// Spent is a number of permits, which is negative if they were given back.
type Spent struct {
	Count CountID
	// Slot is the start of a stretch of time whose spendings are added up, and At the time of the latest.
	Slot, At int64
	Permits  int64
}

// UsageLabel says whose a count is.
type UsageLabel struct {
	Key string // as it may leave an instance
	// Within is the resource or the caller, for a limit that counts each apart.
	Within string
}

// MaxLabel bounds each part of a UsageLabel, in bytes.
const MaxLabel = 255

// Add appends a spending.
func (b *UsageBatch) Add(s Spent) {
	b.Spent = append(b.Spent, s.Count[:]...)
	b.Spent = binary.AppendVarint(b.Spent, s.At)
	b.Spent = binary.AppendVarint(b.Spent, s.At-s.Slot)
	b.Spent = binary.AppendVarint(b.Spent, s.Permits)
}

// AddLabelled is Add for a batch that has labels. A part that is over MaxLabel is left out.
func (b *UsageBatch) AddLabelled(s Spent, label UsageLabel) {
	b.Add(s)
	for _, part := range []string{label.Key, label.Within} {
		if len(part) > MaxLabel {
			part = ""
		}
		b.Labels = append(append(b.Labels, byte(len(part))), part...)
	}
}

// Size is about how many bytes the batch holds.
func (b *UsageBatch) Size() int { return len(b.Rule) + len(b.Spent) + len(b.Labels) }

// PackedLabel is a UsageLabel that still lies in its batch.
type PackedLabel struct{ Key, Within []byte }

// All yields the spendings, as far as they are well formed.
func (b *UsageBatch) All() iter.Seq2[Spent, PackedLabel] {
	return func(yield func(Spent, PackedLabel) bool) {
		for r := (usageReader{spent: b.Spent, labels: b.Labels}); len(r.spent) > 0; {
			s, label := r.next()
			if r.broken || !yield(s, label) {
				return
			}
		}
	}
}

// Bounds on what is reported, so that no sum or time overflows.
const (
	MaxPermits  = 1 << 40
	maxInstant  = 1 << 42 // in the year 2109
	maxKeep     = 1 << 40 // 34 years
	maxIdentity = 1024
)

var errBadUsage = errors.New("a batch of usage is malformed")

// Check reports whether an instance could have sent the batch.
func (b *UsageBatch) Check() error {
	if b.Reset || b.Keep <= 0 || b.Keep > maxKeep || b.Rule == "" || len(b.Rule) > maxIdentity || !IsStorable([]byte(b.Rule)) {
		return errBadUsage
	}
	for r := (usageReader{spent: b.Spent, labels: b.Labels}); len(r.spent) > 0; {
		s, label := r.next()
		inRange := min(s.At, s.Slot) >= 0 && max(s.At, s.Slot) < maxInstant && -MaxPermits <= s.Permits && s.Permits <= MaxPermits
		if r.broken || !inRange || !IsStorable(label.Key) || !IsStorable(label.Within) {
			return errBadUsage
		}
	}
	return nil
}

// IsStorable reports whether PostgreSQL takes the bytes as text.
func IsStorable(text []byte) bool { return utf8.Valid(text) && !slices.Contains(text, 0) }

type usageReader struct {
	spent, labels []byte
	broken        bool
}

func (r *usageReader) next() (s Spent, label PackedLabel) {
	r.spent = r.spent[copy(s.Count[:], r.spent):]
	s.At = r.number()
	s.Slot = s.At - r.number()
	s.Permits = r.number()
	if len(r.labels) > 0 {
		label.Key = r.text()
		label.Within = r.text()
	}
	return s, label
}

func (r *usageReader) number() int64 {
	n, size := binary.Varint(r.spent)
	if size <= 0 {
		r.broken = true
		return 0
	}
	r.spent = r.spent[size:]
	return n
}

func (r *usageReader) text() []byte {
	if len(r.labels) == 0 || int(r.labels[0]) >= len(r.labels) {
		r.broken = true
		return nil
	}
	end := 1 + int(r.labels[0])
	text := r.labels[1:end]
	r.labels = r.labels[end:]
	return text
}
