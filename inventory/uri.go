package inventory

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

var (
	schemeForm    = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*$`)
	percentEscape = regexp.MustCompile(`%[[:xdigit:]]{2}`)
)

// address is a parsed [scheme://][user[:password]@]host[:port]. net/url is not used for it:
// that refuses passwords and host names that Bolt accepts, and quotes the password in its errors.
type address struct {
	scheme, user, password, host string
	port                         int
	// safe is the text without the password.
	safe string
}

// cutScheme returns the scheme with its "://", if there is one, and the rest.
func cutScheme(text string) (prefix, rest string) {
	if colon := strings.IndexByte(text, ':'); colon > 0 && strings.HasPrefix(text[colon:], "://") {
		return text[:colon+len("://")], text[colon+len("://"):]
	}
	return "", text
}

// withoutPassword cuts all that could be a password, even from text that is no valid uri.
func withoutPassword(text string) string {
	prefix, rest := cutScheme(text)
	colon, at := strings.IndexByte(rest, ':'), strings.LastIndexByte(rest, '@')
	if colon < 0 || at < colon {
		return text
	}
	return prefix + rest[:colon] + rest[at:]
}

// shown is how a message names a uri or a pattern that may be mistyped. What follows a colon is
// left out, since a password split at a comma or missing its '@' would be there.
func shown(text string) string {
	prefix, rest := cutScheme(withoutPassword(text))
	if before, _, found := strings.Cut(rest, ":"); found {
		rest = before + ":..."
	}
	return strconv.Quote(prefix + rest)
}

// parseURI's errors are sentences for users, and never hold the password.
func parseURI(text string) (address, error) {
	uri := address{safe: withoutPassword(text)}
	if err := uri.parse(text); err != nil {
		return address{}, fmt.Errorf("the uri %s is not valid: %w", shown(text), err)
	}
	return uri, nil
}

type uriProblem string

func (p uriProblem) Error() string { return string(p) }

const (
	badScheme   uriProblem = "its scheme is malformed. Write [scheme://][user[:password]@]host[:port]."
	badUserinfo uriProblem = "it has '/', '?' or '#' between ':' and '@'. In a password write %2F, %3F or %23; in a path write '@' as %40."
	badPort     uriProblem = "its port must be a number up to 65535. In a password, write a comma as %2C and a space as %20."
	badIPv6     uriProblem = "an IPv6 address must be whole and in brackets, as in ssh://[2001:db8::1]:22."
	badHost     uriProblem = "its host is missing or holds a character that no host name has. Write [scheme://][user[:password]@]host[:port]."
)

func (a *address) parse(text string) error {
	prefix, rest := cutScheme(text)
	a.scheme = strings.ToLower(strings.TrimSuffix(prefix, "://"))
	if prefix != "" && !schemeForm.MatchString(a.scheme) {
		return badScheme
	}
	authority := rest
	if end := strings.IndexAny(rest, "/?#"); end >= 0 {
		authority = rest[:end]
		if a.safe != text && strings.Contains(rest[end:], "@") {
			return badUserinfo
		}
	}
	if at := strings.LastIndexByte(authority, '@'); at >= 0 {
		user, password, _ := strings.Cut(authority[:at], ":")
		a.user, a.password = unescape(user), unescape(password)
		authority = authority[at+1:]
	}
	return a.parseHost(authority)
}

func (a *address) parseHost(hostPort string) error {
	var port string
	if inner, bracketed := strings.CutPrefix(hostPort, "["); bracketed {
		host, after, closed := strings.Cut(inner, "]")
		a.host, port = strings.Replace(host, "%25", "%", 1), strings.TrimPrefix(after, ":")
		if ip, err := netip.ParseAddr(a.host); err != nil || !ip.Is6() || !closed || after != "" && after == port {
			return badIPv6
		}
	} else if a.host, port, _ = strings.Cut(hostPort, ":"); strings.Contains(port, ":") {
		return badIPv6
	}
	if port != "" {
		number, err := strconv.ParseUint(port, 10, 16)
		if err != nil {
			return badPort
		}
		a.port = int(number)
	}
	// A leading dash would read as an option to ssh.
	missing := a.host == "" && (a.scheme == "" || a.scheme == "ssh")
	if missing || strings.HasPrefix(a.host, "-") || strings.ContainsFunc(a.host, isNotInHost) {
		return badHost
	}
	return nil
}

func isNotInHost(r rune) bool {
	return unicode.IsSpace(r) || unicode.IsControl(r) || strings.ContainsRune(`<>{}\"`, r)
}

// unescape decodes %XX, and keeps a '%' that starts no such escape.
func unescape(text string) string {
	return percentEscape.ReplaceAllStringFunc(text, func(escape string) string {
		decoded, _ := url.PathUnescape(escape) // percentEscape admits only valid ones
		return decoded
	})
}

// HasPassword reports whether a pattern, which may be a list, holds a uri with a password.
func HasPassword(pattern string) bool {
	if !strings.Contains(pattern, "@") {
		return false
	}
	for token := range tokens(pattern) {
		_, err := parseURI(strings.TrimPrefix(token, exclusionMark))
		splitInPassword := errors.Is(err, badPort) || errors.Is(err, badIPv6)
		if splitInPassword || withoutPassword(token) != token {
			return true
		}
	}
	return false
}
