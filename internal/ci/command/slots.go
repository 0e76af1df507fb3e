package command

import (
	"slices"
	"sync"
)

// Slots hands out small numbers from 0, the lowest free one first. The zero value is ready to use.
type Slots struct {
	mu    sync.Mutex
	taken []bool
}

func (s *Slots) take() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := slices.Index(s.taken, false)
	if n < 0 {
		n = len(s.taken)
		s.taken = append(s.taken, false)
	}
	s.taken[n] = true
	return n
}

func (s *Slots) release(n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.taken[n] = false
}
