package sim

// Source says where a workload came from, and how far to trust each part of it.
type Source struct {
	Kind SourceKind `json:"source"`
	// Name is for people.
	Name   string  `json:"name"`
	Inputs []Input `json:"inputs"`
}

// SourceKind is a way to get a workload.
type SourceKind string

// The kinds of source.
const (
	FromFile       SourceKind = "file"
	FromRepository SourceKind = "repository"
	FromExample    SourceKind = "example"
)

// Input is one part of a workload, such as its arrivals or its flakes.
type Input struct {
	Name   string `json:"name"`
	Origin Origin `json:"origin"`
	Detail string `json:"detail"`
}

// Origin says whether an input was observed.
type Origin string

// The origins.
const (
	Real    Origin = "real"    // read from a repository
	Assumed Origin = "assumed" // drawn at random, or a rule of the simulation
	Given   Origin = "given"   // whatever a workload file says
)
