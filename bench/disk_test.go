package bench

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"
)

func megabytesIn(path string) (sum float64) {
	ok(filepath.WalkDir(path, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			sum += float64(must(entry.Info()).Size()) / 1e6
		}
		return err
	}))
	return sum
}

// BenchmarkDisk lands rounds of requests, each build with a log of 1 MB, and measures the data after each round's clean-up.
func BenchmarkDisk(b *testing.B) {
	const rounds, size, keepLogs = 4, 500, 2 * time.Second
	for b.Loop() {
		dir, refs := shape{1, 2000, rounds * size}.repository(b)
		data, landed := filepath.Join(dir, "interlock-data"), 0
		for round := range slices.Chunk(refs, size) {
			s := serveQueues(b, dir, fmt.Sprintf("  main: {repo: repo.git, conflicts: file, ci: {command: 'seq 150000'}}\nkeep_logs: %s\n", keepLogs))
			s.land(round...)
			landed += size
			s.lastEnd(landed)
			time.Sleep(5 * keepLogs)
			s.stop(syscall.SIGTERM)
			database := megabytesIn(filepath.Join(data, "interlock.db"))
			mirror := megabytesIn(filepath.Join(data, "queues", "main", "mirror.git"))
			b.Logf("after %d: the database %.1f MB, the mirror %.1f MB, the rest %.1f MB; the repository %.1f MB",
				landed, database, mirror, megabytesIn(data)-database-mirror, megabytesIn(filepath.Join(dir, "repo.git")))
		}
	}
}
