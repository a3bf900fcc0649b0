package engine

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"encoding/gob"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/sluice-gateway/sluice/internal/limit"
)

// A saved state is a savedHead and any number of savedCounts, as gobs. gzip is there for its checksum.
type savedHead struct {
	// At is by Now and Wall by the system clock, which may have stepped since the process began.
	At, Wall                     int64
	ByConsole, ByNacos, ByLedger []headcount
	Apart                        []headcount
	Usage                        *savedUsage
	Bans                         []savedBan
}

// savedCounts is a part of one limit's counts.
type savedCounts struct {
	Limit  savedLimit
	Counts []limit.Count
	Debts  []debt // in the last part
}

type savedLimit struct {
	Identity string
	Retired  bool
	Hasher   hasher
	Shape    shape
	Likeness likeness
}

// toSave is a limit's state, with a copy of what Apply may change meanwhile.
type toSave struct {
	state      *limitState
	identity   string
	retired    bool
	definition limitDefinition
	leases     *leases
}

// countsPerPart bounds the memory that saving and restoring take.
const countsPerPart = 4096

// Peers is the last known number of instances, which Save writes too.
func (e *Engine) Peers() int { return int(e.peerCount(Now())) }

// Save writes the last known number of instances, and the counts that will still matter after a while.
// It holds a key's text only as that may leave the instance. wall is the system clock at now.
func (e *Engine) Save(w io.Writer, after time.Duration, wall time.Time, now int64) error {
	checked, _ := gzip.NewWriterLevel(w, gzip.NoCompression) // the level is valid
	out := gob.NewEncoder(checked)
	head := savedHead{At: now, Wall: wall.UnixNano(), ByConsole: e.byConsole.headcounts(), ByNacos: e.byNacos.headcounts(), Bans: e.bans.toSave()}
	head.Apart, head.Usage = e.apart.headcounts(), e.saveUsage(now)
	if ledger := e.ledger.Load(); ledger != nil {
		head.ByLedger = ledger.peers.headcounts()
	}
	if err := out.Encode(head); err != nil {
		return err
	}
	for _, s := range e.statesToSave() {
		if err := s.save(out, now+int64(after)); err != nil {
			return err
		}
	}
	return checked.Close()
}

func (e *Engine) statesToSave() (all []toSave) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for identity, state := range e.current.Load().limitStates {
		all = append(all, toSave{state, identity, false, state.definition, state.leases})
	}
	for _, r := range e.retired {
		all = append(all, toSave{r.limitState, r.identity, true, r.definition, r.leases})
	}
	return all
}

func (s *toSave) save(out *gob.Encoder, then int64) error {
	// Bans can outlast counts, and follow a rename by the limit's shape.
	bans := s.definition.limit != nil && s.definition.limit.BanFor != 0
	if s.state.inFlight || (s.state.table.Empty() && !bans) { // calls end with their process
		return nil
	}
	part := savedCounts{Limit: savedLimit{s.identity, s.retired, s.state.hasher, s.definition.shape(), s.definition.likeness()}}
	for count := range s.state.table.Counts(then) {
		if len(part.Counts) == countsPerPart {
			if err := out.Encode(part); err != nil {
				return err
			}
			part.Counts = part.Counts[:0]
		}
		part.Counts = append(part.Counts, count)
	}
	if len(part.Counts) == 0 && !bans {
		return nil
	}
	part.Debts = s.state.debts(s.leases)
	return out.Encode(part)
}

// Restore takes up what Save wrote, all or none of it. Call it after UseLedger and before the first Apply.
func (e *Engine) Restore(r io.Reader, wall time.Time, now int64) error {
	checked, err := gzip.NewReader(bufio.NewReader(r))
	if err != nil {
		return err
	}
	in := gob.NewDecoder(checked)
	var head savedHead
	if err := in.Decode(&head); err != nil {
		return err
	}
	// A system clock that has gone back says nothing, so then no time has passed.
	elapsed := max(wall.UnixNano()-head.Wall, 0)
	shift := now - elapsed - head.At

	e.mu.Lock()
	defer e.mu.Unlock()
	states := map[savedLimit]*limitState{}
	if err := e.restoreCounts(in, states, shift, now); err != nil {
		for _, state := range states {
			state.table.Close()
		}
		return err
	}
	for saved, state := range states {
		if saved.Retired {
			e.retire(saved.Identity, state)
		} else {
			e.current.Load().limitStates[saved.Identity] = state
		}
	}
	slices.SortFunc(e.retired, func(a, b retiree) int { return cmp.Compare(a.lockRank, b.lockRank) }) // as they were saved
	e.bans.restore(head.Bans, shift, now)
	e.restoreUsage(head.Usage, shift)
	e.byConsole.restore(head.ByConsole, head.At, shift)
	e.byNacos.restore(head.ByNacos, head.At, shift)
	e.apart.restore(head.Apart, head.At, shift)
	if ledger := e.ledger.Load(); ledger != nil {
		ledger.restorePeers(head.ByLedger, head.At, shift)
	}
	return nil
}

func (e *Engine) restoreCounts(in *gob.Decoder, states map[savedLimit]*limitState, shift, now int64) error {
	for {
		var part savedCounts
		err := in.Decode(&part)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		state := states[part.Limit]
		if state == nil {
			state = e.newLimitState(part.Limit.Hasher, false)
			state.definition = limitDefinition{savedShape: part.Limit.Shape, savedLikeness: part.Limit.Likeness}
			states[part.Limit] = state
		}
		// Idle ones too: the release that the instance starts on may have a longer window.
		for i := range part.Counts {
			state.table.Restore(&part.Counts[i], shift, now)
		}
		if ledger := e.ledger.Load(); ledger != nil {
			for i := range part.Debts {
				state.restoreDebt(ledger, &part.Debts[i], shift, now)
			}
		}
	}
}
