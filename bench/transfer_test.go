package bench

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rivet/rivet/internal/testing/labtest"
)

// BenchmarkTransfer moves many small files, and one large one, each way. None of them compresses.
func BenchmarkTransfer(b *testing.B) {
	const files, fileSize, largeSize = 2000, 4 << 10, 200 * megabyte
	project, _ := labProject(b, 1)
	create := fmt.Sprintf("mkdir -p many && head -c %d /dev/urandom | split -a 3 -b %d - many/ && head -c %d /dev/urandom >large", files*fileSize, fileSize, largeSize)
	succeed(b, project, "sh", "-c", create)
	labtest.Run(b, "h1", "cd /root && "+create)
	startServer(b, project)

	clearThere := func() { labtest.Run(b, "h1", "rm -rf /root/arrived && mkdir /root/arrived && sync") }
	clearHere := func() { succeed(b, project, "sh", "-c", "rm -rf arrived && mkdir arrived && sync") }
	for _, work := range []struct {
		title, baseline, arguments string
		clear                      func()
		limit                      float64
	}{
		{"upload 2,000 files", "tar -cf - many | ssh h1 tar -xf - -C arrived", "upload many /root/arrived/many", clearThere, 2},
		{"download 2,000 files", "ssh h1 tar -cf - many | tar -xf - -C arrived", "download /root/many " + project.Dir + "/arrived", clearHere, 2},
		{"upload 200 MB", "scp large h1:arrived", "upload large /root/arrived/large", clearThere, 0.7},
		{"download 200 MB", "scp h1:large arrived", "download /root/large " + project.Dir + "/arrived", clearHere, 1.1},
	} {
		b.Run(work.title, func(b *testing.B) {
			words := strings.Fields("file " + work.arguments + " -t h1")
			compare(b, project, work.title, shortWork**rounds,
				&contender{name: "ssh", command: []string{"sh", "-c", work.baseline}, prepare: work.clear},
				&contender{name: "rivet", command: append([]string{"starter"}, words...), prepare: work.clear, limit: work.limit},
				&contender{name: "bolt", command: append([]string{"bolt"}, words...), prepare: work.clear},
			)
		})
	}
}
