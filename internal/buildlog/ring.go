package buildlog

// ring keeps the last bytes written to it. It takes no memory until it is used.
type ring struct {
	buf     []byte
	written int64
}

// write adds p. The capacity must be the same in every call.
func (r *ring) write(p []byte, capacity int64) {
	if r.buf == nil && len(p) > 0 {
		r.buf = make([]byte, capacity)
	}
	for len(p) > 0 {
		n := copy(r.buf[r.written%capacity:], p)
		r.written += int64(n)
		p = p[n:]
	}
}

// last copies out the last n bytes, or as many of them as are kept.
func (r *ring) last(n int64) []byte {
	capacity := int64(len(r.buf))
	n = min(n, r.written, capacity)
	if n == 0 {
		return nil
	}
	out := make([]byte, n)
	copied := copy(out, r.buf[(r.written-n)%capacity:])
	copy(out[copied:], r.buf)
	return out
}
