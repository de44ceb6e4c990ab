// Package sshconfig works out what OpenSSH's client configuration says about a host.
//
// The usual library, kevinburke/ssh_config, refuses files with most kinds of Match block, which
// stock systems ship. Running "ssh -G" would cost a process for each target.
package sshconfig

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/rivet/rivet/internal/remote/transport/filecache"
)

const maxIncludeDepth = 16

// Account is the user of the controller.
type Account struct{ Name, Home string }

// Reader resolves hosts against the files as they are at that moment. It is safe for concurrent use.
type Reader struct {
	account  Account
	paths    []string
	files    *filecache.Cache[[]directive]
	commands commandResults
}

// NewReader reads the account's ~/.ssh/config and then the system's file.
func NewReader(account Account, systemPath string) *Reader {
	return &Reader{
		account: account,
		paths:   []string{filepath.Join(account.Home, ".ssh", "config"), systemPath},
		files:   filecache.New(parse),
	}
}

// Query names a host. User and Port, when set, win over the files.
type Query struct {
	Host, User string
	Port       int
}

// Host holds the settings that apply to one host. Keywords are given in lower case.
type Host struct {
	account Account
	alias   string
	values  map[string][]string
}

// Defaults describes the host without reading any file.
func (r *Reader) Defaults(query Query) *Host {
	host := &Host{account: r.account, alias: query.Host, values: map[string][]string{}}
	if query.User != "" {
		host.values["user"] = []string{query.User}
	}
	if query.Port != 0 {
		host.values["port"] = []string{strconv.Itoa(query.Port)}
	}
	return host
}

// Resolve applies the files to the host.
func (r *Reader) Resolve(query Query) (*Host, error) {
	p := &pass{reader: r, host: r.Defaults(query), name: query.Host}
	if err := p.readAll(); err != nil || !p.wantsFinal {
		return p.host, err
	}
	p.final, p.name = true, p.host.Name()
	p.host.values["hostname"] = []string{strings.ReplaceAll(p.name, "%", "%%")}
	return p.host, p.readAll()
}

// Values returns a keyword's words, or nil.
func (h *Host) Values(keyword string) []string { return h.values[keyword] }

// Value returns a keyword's first word, or "".
func (h *Host) Value(keyword string) string {
	if words := h.values[keyword]; len(words) > 0 {
		return words[0]
	}
	return ""
}

// Is reports whether a keyword has one of the values, in any case.
func (h *Host) Is(keyword string, values ...string) bool {
	return slices.Contains(values, strings.ToLower(h.Value(keyword)))
}

// Name is the name or address to connect to.
func (h *Host) Name() string {
	name := cmp.Or(h.Value("hostname"), "%h")
	return strings.ToLower(strings.NewReplacer("%%", "%", "%h", h.alias).Replace(name))
}

// User is the user to log in as.
func (h *Host) User() string { return cmp.Or(h.Value("user"), h.account.Name) }

// Port is the port to connect to.
func (h *Host) Port() int {
	port, _ := strconv.Atoi(h.Value("port")) // Checked when it was set.
	return cmp.Or(port, 22)
}

// set keeps the first value of a keyword, apart from those that add up.
func (h *Host) set(d directive) error {
	_, taken := h.values[d.keyword]
	switch d.keyword {
	case "identityfile", "certificatefile":
		if !slices.Contains(h.values[d.keyword], d.args[0]) {
			h.values[d.keyword] = append(h.values[d.keyword], d.args[0])
		}
		return nil
	case "sendenv":
		h.addSendEnv(d.args)
		return nil
	case "proxyjump", "proxycommand":
		taken = h.values["proxyjump"] != nil || h.values["proxycommand"] != nil
	case "port":
		if port, err := strconv.ParseUint(d.args[0], 10, 16); err != nil || port == 0 {
			return fmt.Errorf("%q is not a port from 1 to 65535", d.args[0])
		}
	}
	if !taken {
		h.values[d.keyword] = d.args
	}
	return nil
}

// pass is one reading of the files. "Match final" asks for a second, under the host's real name.
type pass struct {
	reader            *Reader
	host              *Host
	name              string
	final, wantsFinal bool
}

// lineError places a problem in a file.
type lineError struct {
	path string
	line int
	err  error
}

func (e *lineError) Error() string { return fmt.Sprintf("%s line %d: %v", e.path, e.line, e.err) }

func (p *pass) readAll() error {
	for _, path := range p.reader.paths {
		if err := p.read(path, filepath.Dir(path), 0); err != nil {
			return err
		}
	}
	return nil
}

func (p *pass) read(path, includeDir string, depth int) error {
	directives, err := p.reader.files.Get(path)
	// Like ssh, pass over a main file that this user may not read.
	if errors.Is(err, fs.ErrNotExist) || (depth == 0 && errors.Is(err, fs.ErrPermission)) {
		return nil
	} else if err != nil {
		return err
	}
	active := true
	for _, d := range directives {
		switch {
		case !active && d.keyword != "host" && d.keyword != "match":
		case d.err != nil:
			err = d.err
		case d.keyword == "host":
			active = Matches(p.name, d.args)
		case d.keyword == "match":
			active, err = p.match(d.args)
		case d.keyword == "include":
			err = p.include(d.args, includeDir, depth+1)
		default:
			err = p.host.set(d)
		}
		if _, placed := errors.AsType[*lineError](err); placed {
			return err
		} else if err != nil {
			return &lineError{path, d.line, err}
		}
	}
	return nil
}

func (p *pass) include(patterns []string, includeDir string, depth int) error {
	if depth > maxIncludeDepth {
		return errors.New("files include each other without end")
	}
	for _, pattern := range patterns {
		pattern, err := p.host.ExpandPath(pattern)
		if err != nil {
			return err
		}
		if !filepath.IsAbs(pattern) {
			pattern = filepath.Join(includeDir, pattern)
		}
		paths, err := filepath.Glob(pattern)
		if err != nil {
			return err
		}
		for _, path := range paths {
			if isHiddenFrom(pattern, path) {
				continue
			}
			if err := p.read(path, includeDir, depth); err != nil && !errors.Is(err, syscall.EISDIR) {
				return err
			}
		}
	}
	return nil
}

// isHiddenFrom keeps "*" from taking in dot files, such as an editor's swap file.
func isHiddenFrom(pattern, path string) bool {
	return strings.HasPrefix(filepath.Base(path), ".") && !strings.HasPrefix(filepath.Base(pattern), ".")
}
