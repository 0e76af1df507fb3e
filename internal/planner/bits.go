package planner

import (
	"iter"
	"math/bits"
)

// maxBatches is how many batches a set can hold: queue.MaxInFlight, and a few
// hotfixes more.
const maxBatches = 512

// set is some of a step's batches, by their index in step.batches.
type set [maxBatches / 64]uint64

func only(i int) (s set) {
	s.add(i)
	return s
}

func (s *set) add(i int)      { s[i/64] |= 1 << (i % 64) }
func (s *set) remove(i int)   { s[i/64] &^= 1 << (i % 64) }
func (s *set) has(i int) bool { return s[i/64]&(1<<(i%64)) != 0 }

func (s set) empty() bool { return s == set{} }

func (s set) meets(t set) bool {
	for w := range s {
		if s[w]&t[w] != 0 {
			return true
		}
	}
	return false
}

func (s set) and(t set) set {
	for w := range s {
		s[w] &= t[w]
	}
	return s
}

func (s set) or(t set) set {
	for w := range s {
		s[w] |= t[w]
	}
	return s
}

func (s set) without(t set) set {
	for w := range s {
		s[w] &^= t[w]
	}
	return s
}

func (s set) count() (n int) {
	for _, word := range s {
		n += bits.OnesCount64(word)
	}
	return n
}

// first is the lowest index, or -1.
func (s set) first() int {
	for i := range s.all() {
		return i
	}
	return -1
}

// last is the highest index, or -1.
func (s set) last() int {
	for w := len(s) - 1; w >= 0; w-- {
		if s[w] != 0 {
			return w*64 + bits.Len64(s[w]) - 1
		}
	}
	return -1
}

// all yields the indexes in ascending order, which is the order of arrival.
func (s set) all() iter.Seq[int] {
	return func(yield func(int) bool) {
		for w := range s {
			for word := s[w]; word != 0; word &= word - 1 {
				if !yield(w*64 + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}

// futureCount is how many futures a step samples.
const futureCount = 256

// futures is some of the sampled futures. It is a struct because the compiler
// keeps a struct of four words in registers, and an array in memory.
type futures struct{ a, b, c, d uint64 }

var always = futures{}.not()

func future(n int) futures {
	var words [4]uint64
	words[n/64] = 1 << (n % 64)
	return futures{words[0], words[1], words[2], words[3]}
}

func (f futures) never() bool  { return f.a|f.b|f.c|f.d == 0 }
func (f futures) not() futures { return futures{^f.a, ^f.b, ^f.c, ^f.d} }

func (f futures) and(g futures) futures {
	return futures{f.a & g.a, f.b & g.b, f.c & g.c, f.d & g.d}
}

func (f futures) or(g futures) futures {
	return futures{f.a | g.a, f.b | g.b, f.c | g.c, f.d | g.d}
}

func (f futures) without(g futures) futures {
	return futures{f.a &^ g.a, f.b &^ g.b, f.c &^ g.c, f.d &^ g.d}
}

// chance is the share of all futures that these are.
func (f futures) chance() float64 {
	return float64(bits.OnesCount64(f.a)+bits.OnesCount64(f.b)+bits.OnesCount64(f.c)+bits.OnesCount64(f.d)) / futureCount
}

// mostOf reports whether these are more than half of those futures.
func (f futures) mostOf(those futures) bool { return 2*f.and(those).chance() > those.chance() }
