package planner_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/interlock/interlock/internal/queue"
	"github.com/interlock/interlock/internal/sim"
)

// slowThenQuick has a change of 100 s and then, after a gap, a conflicting one of 20 s.
func slowThenQuick(gap sim.Seconds) *story {
	s := newStory(2, 4).spacedBy(gap)
	s.Changes[0].Build, s.Changes[0].Expected = 100, 100
	s.Changes[1].Build, s.Changes[1].Expected = 20, 20
	return s
}

func TestAQuickChangeGoesAheadOfASlowOneThatHasNotStarted(t *testing.T) {
	r := slowThenQuick(0).play(t)
	expect(t, r, nil)
	atMost(t, "the quick change's landing", r.Outcomes[1].At, 20)
	atMost(t, "the slow change's landing", r.Outcomes[0].At, 100)
}

func TestAQuickChangeWaitsForASlowOneThatIsNearlyDone(t *testing.T) {
	r := slowThenQuick(90).play(t)
	expect(t, r, nil)
	atMost(t, "the quick change's landing", r.Outcomes[1].At, 120)
	atMost(t, "builds of both", buildsOf(r, 0, 1), 0)
}

func TestStrictOrderKeepsUpWithFailures(t *testing.T) {
	s := newStory(60, 5).spacedBy(checkTime / 4)
	s.Strict = true
	rejected := map[int]queue.Reason{}
	for _, c := range []int{5, 12, 13, 30, 44} {
		s.Changes[c].Broken, rejected[c] = true, queue.CheckFailed
	}
	r := s.play(t)
	expect(t, r, rejected)
	if !slices.IsSorted(r.Landed) {
		t.Errorf("landed in the order %v", r.Landed)
	}
	for c, o := range r.Outcomes {
		atMost(t, "a wait", o.At-s.Changes[c].Arrive, 6*checkTime)
	}
}

func TestAHotfixDoesNotWaitForASlowChange(t *testing.T) {
	s := slowThenQuick(50)
	s.Changes[1].Priority = queue.Hotfix
	r := s.play(t)
	expect(t, r, nil)
	atMost(t, "the hotfix's landing", r.Outcomes[1].At, 70)
}

// Quick changes are tried first, and fail for want of the slow one that they need.
func TestAChainOfNeedsBlamesNobody(t *testing.T) {
	eachSetting(t, 4, func(t *testing.T, s *story) {
		for id := range s.Changes {
			c := &s.Changes[id]
			c.Build = 1000 / sim.Seconds(int(1)<<(2*id))
			if c.Expected = c.Build; id > 0 {
				c.Needs = []int{id - 1}
			}
			c.Keys = []queue.Key{queue.Key(fmt.Sprint(id)), queue.Key(fmt.Sprint(id + 1))}
		}
		expect(t, s.play(t), nil)
	})
}
