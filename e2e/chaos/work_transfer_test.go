//go:build linux

package chaos

import (
	"bytes"
	"crypto/rand"
	"os"
	"path/filepath"
	"time"

	"github.com/stretchr/testify/require"
)

// A transfer takes about a second a host, since the network is slowed. It cannot call the witness,
// so a file that has arrived whole is its change.
const payloadSize, slowNetwork = 1 << 20, "8mbit"

var _ = register(&work{
	name: "upload", onHosts: true, changes: 1, shortest: 2 * time.Second, longest: 3 * time.Second,
	begin: func(o *round) []string {
		for _, h := range o.hosts() {
			require.NoError(o.rig.t, os.WriteFile(filepath.Join(h.landing(), "payload"), []byte("old"), 0o644))
		}
		return append([]string{"file", "upload", o.newPayload(), "/landing/payload"}, o.hostFlags()...)
	},
	targets: eachHost,
	inspect: func(o *round) {
		o.inspectCopies("old", func(h *host) string { return filepath.Join(h.landing(), "payload") })
	},
})

var _ = register(&work{
	name: "download", onHosts: true, changes: 1, shortest: 2 * time.Second, longest: 3 * time.Second,
	begin: func(o *round) []string {
		o.newPayload()
		return append([]string{"file", "download", "/witness/payload", filepath.Join(o.rig.witness.dir, o.id+".copies")}, o.hostFlags()...)
	},
	targets: eachHost,
	inspect: func(o *round) {
		o.inspectCopies("", func(h *host) string { return filepath.Join(o.rig.witness.dir, o.id+".copies", h.name(), "payload") })
	},
})

func (o *round) newPayload() (path string) {
	content := make([]byte, payloadSize)
	_, _ = rand.Read(content) // It never fails.
	path = filepath.Join(o.rig.witness.dir, "payload")
	require.NoError(o.rig.t, os.WriteFile(path, content, 0o644))
	for _, h := range o.hosts() {
		o.undo = append(o.undo, h.throttle(slowNetwork))
	}
	return path
}

// inspectCopies makes sure that each host's copy is the payload, or else what was there before.
func (o *round) inspectCopies(before string, copyOf func(*host) string) {
	payload, err := os.ReadFile(filepath.Join(o.rig.witness.dir, "payload"))
	require.NoError(o.rig.t, err)
	for _, h := range o.hosts() {
		content, err := os.ReadFile(copyOf(h))
		if bytes.Equal(content, payload) {
			o.rig.witness.add(o.id, h.name())
		} else if string(content) != before || (before == "" && err == nil) {
			o.violate(filesAreWhole, "the copy for %s has %d bytes, of %d", h.name(), len(content), len(payload))
		}
	}
}
