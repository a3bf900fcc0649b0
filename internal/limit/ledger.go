package limit

import "github.com/sluice-gateway/sluice/internal/calendar"

// Ask is what a Lease wants of the ledger that instances share. Spans are in nanoseconds.
type Ask struct {
	Algorithm Algorithm
	Capacity  float64
	Gap       float64
	// Span is a window's length, or how far ahead a bucket gives out its slots.
	Span int64
	// Amended lets a bucket be in debt.
	Amended bool
	// Calendar, if set, says when a fixed window begins and ends.
	Calendar *calendar.Calendar

	// Need is for requests that wait now, and is of no use in less than Least.
	Need, Least float64
	// Spare is for requests to come. Past Ample, it is given only while it is a
	// small part of what is left, so that a low limit is never stranded on one instance.
	Spare, Ample float64
	// Period is how long the spare permits should last, and Lead how long the
	// first of a bucket's must stay usable.
	Period, Lead int64

	// Debt is how far from full a bucket is at least, for a ledger that may have forgotten.
	Debt int64
	// Memory is the time constant of Grant.Total.
	Memory int64

	// Corrections apply only if the count is still the one that was Born then.
	Born        int64
	Corrections []Correction

	// At is when this was asked, on the instance's clock, as are the spendings.
	At int64
	// Missed is what the instance has admitted without the ledger.
	Missed []Spending
	// RestartedAt, unless zero, is when the count was reset. One that was born before then starts afresh.
	RestartedAt int64
	// Returned is what calls took and have given back.
	Returned []Spending
	// Own is all that the instance has admitted. A count that is younger than that takes
	// it in place of Missed, once from each Reporter. With AtLeast, any other count rises to it.
	Own      []Spending
	Reporter uint32
	AtLeast  bool
	// Seen is how far all instances had drained a bucket at the last Grant. A new count rises to it, in place of Own.
	Seen []Spending
	// Floor is what the console knows all instances to have admitted, and Own is then only the rest.
	// A new count starts from it. With Raise, any other count rises to it.
	Floor []Spending
	Raise bool
	// Pooled says that Floor and Own are all that is known to be spent. They replace a sum from a longer fixed window.
	Pooled bool
}

// Correction changes the permits that the ledger holds under a Run's stamp, or another.
type Correction struct {
	Stamp   int64 // in microseconds
	Permits float64
}

// Grant is the ledger's answer. Born and At are on its own clock, in
// nanoseconds, and all other times count from At.
type Grant struct {
	Born, At int64
	Runs     []Run
	Left     float64
	Unsure   bool // of what is left, so it gives nothing for now
	// Retry is how long until more can be had, or zero if some is left. Again is
	// when to ask all the same, as another instance may have given some back.
	Retry, Again int64
	// Reset is how long until nothing that was granted counts any more.
	Reset int64
	// Total is what all instances were granted lately, with older grants fading.
	Total float64
}

// Run is a number of permits with the same terms. A window's can be used from
// Start until End. A bucket's are slots one gap apart, each usable until its own
// instant, of which End is the first.
type Run struct {
	Permits    float64
	Start, End int64
	Stamp      int64 // names the run to the ledger
}

// LedgerSlices is how finely the ledger divides a sliding window.
const LedgerSlices = 100
