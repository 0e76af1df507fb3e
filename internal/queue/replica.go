package queue

// ReplicaID names one run of one server. A server that restarts is another replica.
type ReplicaID string

// Replica is a server that is taken to be alive.
type Replica struct {
	ID ReplicaID
	// Queues is those of its config.
	Queues []Name
	// Slots is the most check commands that it runs at once; 0 for no limit.
	Slots int
	// Beats grows every second for as long as it lives.
	Beats int64
}

// Pack is a commit that one replica has composed, in a form that the others can take
// into their mirrors: git's pack of all that it has and Base, a commit of the remote, lacks.
type Pack struct {
	Commit, Base Commit
	Data         []byte
}
