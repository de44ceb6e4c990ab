package hostkeys

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha1" // The known_hosts format prescribes it.
	"encoding/base64"
	"hash"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"

	"github.com/rivet/rivet/internal/remote/transport/filecache"
	"github.com/rivet/rivet/internal/remote/transport/sshconfig"
)

const (
	markerNone      = ""
	markerAuthority = "@cert-authority"
	markerRevoked   = "@revoked"
	hashPrefix      = "|1|"
)

// entry is one usable line of known_hosts.
type entry struct {
	marker   string
	patterns []string
	hashed   *hashedName
	keyType  string
	key      string // in wire format
	line     int
}

func (e *entry) covers(name string) bool {
	if e.hashed != nil {
		return e.hashed.is(name)
	}
	return sshconfig.Matches(name, e.patterns)
}

// parse reads only the new lines of a file that grew, as it does for each first-seen host.
func parse(text []byte, previous filecache.Version[table]) (read table) {
	line := 0
	if added, grew := bytes.CutPrefix(text, previous.Text); grew && bytes.HasSuffix(previous.Text, []byte("\n")) {
		read, line, text = previous.Value, bytes.Count(previous.Text, []byte("\n")), added
	}
	for content := range strings.Lines(string(text)) {
		line++
		if e, ok := parseLine(content); ok {
			e.line = line
			read.add(e)
		}
	}
	if len(read.entries)-read.index.size > maxUnindexed {
		read.index = indexOf(read.entries)
	}
	return read
}

// parseLine passes over what it cannot use, as OpenSSH does.
func parseLine(line string) (e entry, ok bool) {
	fields := strings.Fields(line)
	if len(fields) > 0 && (fields[0] == markerAuthority || fields[0] == markerRevoked) {
		e.marker, fields = fields[0], fields[1:]
	}
	if len(fields) < 3 || fields[0][0] == '#' || fields[0][0] == '@' {
		return e, false
	}
	blob, err := base64.StdEncoding.DecodeString(fields[2])
	if err != nil {
		return e, false
	}
	key, err := ssh.ParsePublicKey(blob)
	if err != nil {
		return e, false
	}
	e.keyType, e.key = key.Type(), string(key.Marshal())
	if encoded, isHashed := strings.CutPrefix(fields[0], hashPrefix); isHashed {
		e.hashed, ok = parseHashedName(encoded)
		return e, ok
	}
	e.patterns = strings.Split(strings.ToLower(fields[0]), ",")
	return e, true
}

// hashedName remembers its name once that is found, so that later lookups need not hash.
type hashedName struct {
	salt, sum []byte

	mu      sync.Mutex
	mac     hash.Hash
	scratch []byte
	name    string
}

func parseHashedName(encoded string) (*hashedName, bool) {
	encodedSalt, encodedSum, _ := strings.Cut(encoded, "|")
	salt, saltErr := base64.StdEncoding.DecodeString(encodedSalt)
	sum, sumErr := base64.StdEncoding.DecodeString(encodedSum)
	return &hashedName{salt: salt, sum: sum}, saltErr == nil && sumErr == nil
}

func (h *hashedName) is(name string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.name != "" {
		return h.name == name
	}
	if h.mac == nil {
		h.mac = hmac.New(sha1.New, h.salt)
	} else {
		h.mac.Reset()
	}
	h.scratch = append(h.scratch[:0], name...)
	h.mac.Write(h.scratch)
	h.scratch = h.mac.Sum(h.scratch[:0])
	if bytes.Equal(h.scratch, h.sum) {
		h.name, h.mac, h.scratch = name, nil, nil
	}
	return h.name != ""
}
