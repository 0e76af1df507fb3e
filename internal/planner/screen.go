package planner

// screenOdds is how likely a screening build is to pass. One that is as likely to
// pass as to fail tells most, and a green one is of more use than a red.
const screenOdds = 0.55

// screen is a candidate that is chosen for what it tells: batches that no build
// has passed or is running. In a backlog it finds the bad ones while other slots
// land. It may also carry all that has passed before, in the hope of landing it.
func (p *step) screen() candidate {
	c := candidate{target: always}
	if p.backlog() == 0 {
		return c
	}
	untested := p.active
	for _, b := range p.running {
		untested = untested.without(b.members)
	}
	survival := 1.0
	for i := range untested.all() {
		b := &p.batches[i]
		if next := survival * p.survivalOf(i, c.target); next >= screenOdds && b.stack.empty() && b.greens == 0 {
			c.members.add(i)
			c.seed, c.target, survival = i, c.target.without(b.bad), next
		}
	}
	if c.members.empty() {
		return c
	}
	lone := p.valued(c)
	for i := range p.active.all() {
		if b := &p.batches[i]; b.greens > 0 && b.risk < doubt && b.stack.empty() {
			c.members.add(i)
		}
	}
	if c = p.valued(c); c.value > lone.value {
		return c
	}
	return lone
}
