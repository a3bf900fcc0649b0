package replay

import (
	"cmp"
	"container/heap"
	"slices"
	"time"
)

const (
	second = int64(time.Second)
	// sortMemory is how many bytes of entries wait for lines that are out of order.
	sortMemory = 48 << 20
	entrySize  = 176
)

// A sorter holds entries back by their second, and lets the earliest second go.
type sorter struct {
	waiting map[int64]*[]entry
	seconds queue[struct{}] // of waiting
	bytes   int
	played  int64 // the last second let go
	spare   []entry
}

// add reports whether e came in time.
func (s *sorter) add(e *entry) bool {
	at := e.at / second
	if at < s.played {
		return false
	}
	entries := s.waiting[at]
	if entries == nil {
		entries = new(s.spare)
		s.waiting[at], s.spare = entries, nil
		heap.Push(&s.seconds, timed[struct{}]{at: at})
	}
	*entries = append(*entries, *e)
	s.bytes += e.size + entrySize
	return true
}

// release plays the earliest seconds until no more than keep bytes wait. Lines that
// give only their second are spread evenly over it, in the order of the log.
func (s *sorter) release(keep int, play func(*entry)) {
	for s.bytes > keep {
		s.played = s.seconds.pop().at
		entries := *s.waiting[s.played]
		delete(s.waiting, s.played)
		exact := false
		for i := range entries {
			e := &entries[i]
			if s.bytes -= e.size + entrySize; !e.exact && e.at%second == 0 {
				e.at += second * int64(i) / int64(len(entries))
			} else {
				exact = true
			}
		}
		if exact {
			slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Compare(a.at, b.at) })
		}
		for i := range entries {
			play(&entries[i])
		}
		// Room that a busy second needed would be held, uncounted, by each quiet one after it.
		if s.spare = nil; cap(entries) <= 2*len(entries) {
			clear(entries)
			s.spare = entries[:0]
		}
	}
}

type timed[T any] struct {
	at    int64
	value T
}

// A queue is a heap with the earliest first.
type queue[T any] []timed[T]

func (q queue[T]) Len() int           { return len(q) }
func (q queue[T]) Less(i, j int) bool { return q[i].at < q[j].at }
func (q queue[T]) Swap(i, j int)      { q[i], q[j] = q[j], q[i] }

func (q *queue[T]) Push(item any) {
	typed, _ := item.(timed[T])
	*q = append(*q, typed)
}

func (q *queue[T]) Pop() any {
	*q = (*q)[:len(*q)-1]
	return nil
}

func (q *queue[T]) pop() timed[T] {
	first := (*q)[0]
	heap.Pop(q)
	return first
}
