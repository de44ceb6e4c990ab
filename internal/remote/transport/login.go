package transport

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/remote/transport/keyring"
)

// keysBeforePassword keeps the password within the six tries that OpenSSH allows by default.
const keysBeforePassword = 4

var (
	errNothingLeft = errors.New("no way to log in is left")
	errNeedsUnlock = errors.New("a key needs its passphrase")
)

// login chooses each authentication attempt of one handshake.
type login struct {
	route  *route
	offers *keyring.Offers

	keysTried    []string
	allowed      []string
	passwordSent bool
	// passwordRefused outlives the handshake: a wrong password is never sent twice.
	passwordRefused bool
	// toUnlock is a key that the server would take, but that needs a passphrase.
	toUnlock *keyring.Offer
}

func (l *login) next(state *ssh.ClientAuthContext) (ssh.AuthMethod, error) {
	l.allowed = state.AllowedMethods
	if l.passwordSent && slices.ContainsFunc(state.TriedMethods, isPasswordMethod) {
		l.passwordRefused = true
	}
	choices := []func() ssh.AuthMethod{l.nextKey, l.password}
	if len(l.keysTried) >= keysBeforePassword {
		slices.Reverse(choices)
	}
	for _, choice := range choices {
		if l.toUnlock == nil {
			if method := choice(); method != nil {
				return method, nil
			}
		}
	}
	if l.toUnlock != nil {
		return nil, errNeedsUnlock
	}
	return nil, errNothingLeft
}

func isPasswordMethod(method string) bool {
	return method == "password" || method == "keyboard-interactive"
}

func (l *login) nextKey() ssh.AuthMethod {
	if !slices.Contains(l.allowed, "publickey") {
		return nil
	}
	offer, ok := l.offers.Next()
	if !ok {
		return nil
	}
	signer := offer.Signer(func() { l.toUnlock = &offer })
	if signer == nil {
		return nil
	}
	l.keysTried = append(l.keysTried, offer.Name)
	return ssh.PublicKeys(signer)
}

func (l *login) password() ssh.AuthMethod {
	if l.route.Password == "" || l.passwordSent || l.passwordRefused || !slices.ContainsFunc(l.allowed, isPasswordMethod) {
		return nil
	}
	l.passwordSent = true
	if slices.Contains(l.allowed, "password") {
		return ssh.Password(l.route.Password)
	}
	answered := false
	return ssh.KeyboardInteractive(func(_, _ string, questions []string, echoes []bool) ([]string, error) {
		if len(questions) == 0 {
			return nil, nil
		}
		if answered || len(questions) > 1 || echoes[0] {
			return nil, errors.New("the server wants more than a password")
		}
		answered = true
		return []string{l.route.Password}, nil
	})
}

// refusal tells what was tried. lastWord is the server's reason for hanging up, if it gave one.
func (l *login) refusal(lastWord string) error {
	var text strings.Builder
	tried := slices.Clone(l.keysTried)
	if l.passwordSent || l.passwordRefused {
		tried = append(tried, "the password")
	}
	if len(tried) > 0 {
		fmt.Fprintf(&text, "Tried %s.", strings.Join(tried, ", "))
	} else {
		text.WriteString("There was no key or password to try.")
	}
	if len(l.offers.Skipped) > 0 {
		fmt.Fprintf(&text, " Could not use %s.", strings.Join(l.offers.Skipped, ", "))
	}
	if lastWord != "" {
		fmt.Fprintf(&text, " The server hung up (%s).", lastWord)
	}
	return connectError(fault.CodeAuth, "Authentication failed for %s@%s. %s The server accepts %q. Check the target's user, private-key and password.",
		l.route.User, l.route.address(), text.String(), strings.Join(l.allowed, ", "))
}
