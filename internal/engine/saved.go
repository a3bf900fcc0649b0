package engine

import (
	"bufio"
	"compress/gzip"
	"encoding/gob"
	"errors"
	"io"
	"maps"
	"time"

	"github.com/sluice-gateway/sluice/internal/limit"
)

// A saved state is a savedHead and any number of savedCounts, as gobs. gzip is there for its checksum.
type savedHead struct {
	// At is by Now and Wall by the system clock, which may have stepped since the process began.
	At, Wall            int64
	ByConsole, ByLedger []headcount
}

type savedCounts struct {
	Identity string
	Hasher   hasher
	Counts   []limit.Count
}

// countsPerPart bounds the memory that saving and restoring take.
const countsPerPart = 4096

// Peers is the last known number of instances, which Save writes too.
func (e *Engine) Peers() int { return int(e.peerCount(Now())) }

// Save writes the last known number of instances, and the counts that will still matter after a while.
// It holds no key's text. wall is the system clock at now.
func (e *Engine) Save(w io.Writer, after time.Duration, wall time.Time, now int64) error {
	e.mu.Lock()
	states := maps.Clone(e.current.Load().limitStates)
	e.mu.Unlock()

	checked, _ := gzip.NewWriterLevel(w, gzip.NoCompression) // the level is valid
	out := gob.NewEncoder(checked)
	head := savedHead{At: now, Wall: wall.UnixNano(), ByConsole: e.byConsole.headcounts()}
	if l := e.link.Load(); l != nil {
		head.ByLedger = l.peers.headcounts()
	}
	if err := out.Encode(head); err != nil {
		return err
	}
	for identity, state := range states {
		if err := state.save(out, identity, now+int64(after)); err != nil {
			return err
		}
	}
	return checked.Close()
}

func (s *limitState) save(out *gob.Encoder, identity string, then int64) error {
	if s.inFlight { // calls end with their process
		return nil
	}
	part := savedCounts{Identity: identity, Hasher: s.hasher}
	for count := range s.table.Counts(then) {
		if len(part.Counts) == countsPerPart {
			if err := out.Encode(part); err != nil {
				return err
			}
			part.Counts = part.Counts[:0]
		}
		part.Counts = append(part.Counts, count)
	}
	if len(part.Counts) == 0 {
		return nil
	}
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
	states := map[string]*limitState{}
	if err := e.restoreCounts(in, states, shift, now); err != nil {
		for _, state := range states {
			state.table.Close()
		}
		return err
	}
	maps.Copy(e.current.Load().limitStates, states)
	e.byConsole.restore(head.ByConsole, head.At, shift)
	if l := e.link.Load(); l != nil {
		l.restorePeers(head.ByLedger, head.At, shift)
	}
	return nil
}

func (e *Engine) restoreCounts(in *gob.Decoder, states map[string]*limitState, shift, now int64) error {
	for {
		var part savedCounts
		err := in.Decode(&part)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if states[part.Identity] == nil {
			states[part.Identity] = e.newLimitState(part.Hasher, false)
		}
		// Idle ones too: the release that the instance starts on may have a longer window.
		for i := range part.Counts {
			states[part.Identity].table.Restore(&part.Counts[i], shift, now)
		}
	}
}
