package queue

// The limits of a queue, each well above real use. docs/operations.md lists them.
const (
	// MaxInFlight is how many batches may be in flight. It bounds the cost of
	// dependency analysis and of a planning step. Further requests wait.
	MaxInFlight = 500
	// MaxLive is how many requests may be live, and MaxRefs how many one call may name.
	MaxLive = 50_000
	MaxRefs = 10_000
	// MaxStack is how many requests may land together, or be stacked on each other.
	MaxStack = 250
	// MaxFiles is how many files one request may change.
	MaxFiles = 250_000
	// MaxKeys is how many keys a footprint may have. A wider one is everything, which costs nothing to compare.
	MaxKeys = 20_000
)
