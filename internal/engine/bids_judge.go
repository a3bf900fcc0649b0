package engine

import "slices"

// This file is a pool's side of bids: it holds them until the log has come back, and then judges them.

func (s *poolShard) place(t *outlay, b *bid) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.spend(t, b.Slotted)
	b.report = s.sealed + 1
	if s.bids == nil {
		s.bids = map[*outlay][]*bid{}
	}
	s.bids[t] = append(s.bids[t], b)
}

func (s *poolShard) forgetBid(t *outlay, b *bid) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.keepBids(t, slices.DeleteFunc(s.bids[t], func(other *bid) bool { return other == b }))
}

func (s *poolShard) keepBids(t *outlay, open []*bid) {
	if len(open) == 0 {
		delete(s.bids, t)
	} else {
		s.bids[t] = open
	}
}

// judgeBids decides those that the accounts have come to include. isPlaced says that the
// accounts have nothing that came after them in the log. The shard must be locked.
func (s *poolShard) judgeBids(isPlaced bool) {
	for t, bids := range s.bids {
		logged := 0
		for logged < len(bids) && bids[logged].report <= s.included {
			logged++
		}
		s.judge(t, bids[:logged], isPlaced)
		s.keepBids(t, bids[logged:])
	}
}

// judge takes one key's bids out of its history, and puts back in turn those that fit.
func (s *poolShard) judge(t *outlay, bids []*bid, isPlaced bool) {
	a := s.account(&t.id)
	history := s.known(t, a)
	for _, b := range bids {
		if !a.voids(b.At) {
			history = history.Add(b.refund(b.Permits))
		}
	}
	for _, b := range bids {
		b.result = history.Check(&b.quota, b.Permits, b.At)
		if b.result.OK {
			history = history.Add(b.Slotted)
		} else if !isPlaced || !history.Check(&b.quota, 0, b.At).OK { // it may have lost to a bid that has lost too
			b.result = heldBack
		}
		close(b.judged)
	}
}
