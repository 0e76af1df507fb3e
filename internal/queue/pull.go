package queue

import "strconv"

// PullNumber is a pull request's number on its forge.
type PullNumber int64

func (n PullNumber) String() string { return strconv.FormatInt(int64(n), 10) }
