package bench

import (
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rivet/rivet/internal/testing/labtest"
)

const roundTrip = 50 * time.Millisecond

// distantLink relays connections to h1 with a delay. It counts the longest chain of messages in
// which each left only after the one before had arrived, so messages sent together count once.
type distantLink struct {
	// atHost and atController are the longest chains that have reached each end.
	atHost, atController atomic.Int64
	sent                 atomic.Int64
}

func (l *distantLink) serve(listener net.Listener) {
	for {
		controller, err := listener.Accept()
		if err != nil {
			return
		}
		host, err := net.Dial("tcp", "h1:22")
		if err != nil {
			controller.Close()
			continue
		}
		go relay(controller, host, &l.atHost, func(size int) int64 {
			l.sent.Add(int64(size))
			return l.atController.Load() + 1
		})
		go relay(host, controller, &l.atController, func(int) int64 { return l.atHost.Load() })
	}
}

func relay(from, to net.Conn, arrived *atomic.Int64, chainOf func(size int) int64) {
	type message struct {
		bytes []byte
		chain int64
		due   time.Time
	}
	underway := make(chan message, 1024)
	defer close(underway)
	go func() {
		defer to.Close()
		for m := range underway {
			time.Sleep(time.Until(m.due))
			arrived.Store(m.chain)
			_, _ = to.Write(m.bytes) // The other direction's read finds a broken connection.
		}
	}()
	for {
		buffer := make([]byte, 64<<10)
		size, err := from.Read(buffer)
		if err != nil {
			return
		}
		underway <- message{buffer[:size], chainOf(size), time.Now().Add(roundTrip / 2)}
	}
}

// BenchmarkRoundTrips counts the round trips to one host, from the first byte of SSH to the last.
func BenchmarkRoundTrips(b *testing.B) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(b, err)
	defer listener.Close()
	link := &distantLink{}
	go link.serve(listener)

	project, _ := labProject(b, 1)
	project.Write("plans/loop.pp", loopPlan)
	port := listener.Addr().(*net.TCPAddr).Port
	useSSHConfig(project, fmt.Sprintf("Host h1\n  HostName 127.0.0.1\n  Port %d\n  HostKeyAlias h1\n", port))
	labtest.Run(b, "h1", "rm -rf /root/.rivet-state")
	startServer(b, project)

	table := newTable(fmt.Sprintf("1 host, %s away", roundTrip), "round trips", "sent", "wall")
	defer table.Flush()
	for b.Loop() {
		for _, work := range [][2]string{
			{"ssh true", "ssh -F .ssh/config -i " + labtest.Key() + " -o UserKnownHostsFile=" + labtest.KnownHosts() + " h1 true"},
			{"command run true", "starter command run true -t h1"},
			{"a plan of 1 command", "starter plan run bench::loop -t h1 calls=1"},
			{"a plan of 11", "starter plan run bench::loop -t h1 calls=11"},
			{"apply-prep, first", "starter apply-prep -t h1"},
			{"apply-prep, repeat", "starter apply-prep -t h1"},
			{"apply, first", "starter apply site.pp -t h1"},
			{"apply, repeat", "starter apply site.pp -t h1"},
		} {
			trips, sent, began := link.atController.Load(), link.sent.Load(), time.Now()
			succeed(b, project, strings.Fields(work[1])...)
			wall := time.Since(began)
			time.Sleep(2 * roundTrip) // Its last messages are still underway.
			fmt.Fprintf(table, "%s\t%d\t%d KB\t%.2f s\n", work[0], link.atController.Load()-trips, (link.sent.Load()-sent)/1000, wall.Seconds())
		}
	}
	b.ReportMetric(0, "ns/op")
}
