package transport

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/rivet/rivet/internal/fault"
	"github.com/rivet/rivet/internal/remote/transport/keyring"
)

// keysBeforePassword keeps the password within the six tries that OpenSSH allows by default.
const keysBeforePassword = 4

// personsTime is what a login gains when someone may have to touch a key, or approve it elsewhere.
const personsTime = time.Minute

const tryNative = "If ssh itself can log in there, set native-ssh: true for the target."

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
	// interacted says that keyboard-interactive has had its one try.
	interacted bool

	// These two are for the goroutine that times the handshake. moreTime starts its limit again,
	// with so much added.
	moreTime chan time.Duration
	begun    atomic.Bool
}

func newLogin(r *route, keys *keyring.Keyring, passwordRefused bool) *login {
	l := &login{route: r, offers: keys.Offers(r.Keys), passwordRefused: passwordRefused, moreTime: make(chan time.Duration, 1)}
	l.offers.OnAgentSign = l.allow
	return l
}

// allow replaces any extra time that the handshake has yet to hear of.
func (l *login) allow(extra time.Duration) {
	select {
	case <-l.moreTime:
	default:
	}
	l.moreTime <- extra
}

func (l *login) next(state *ssh.ClientAuthContext) (ssh.AuthMethod, error) {
	l.allowed = state.AllowedMethods
	l.begun.Store(true)
	if l.passwordSent && slices.ContainsFunc(state.TriedMethods, isPasswordMethod) {
		l.passwordRefused = true
	}
	choices := []func() ssh.AuthMethod{l.nextKey, l.password}
	if len(l.keysTried) >= keysBeforePassword {
		slices.Reverse(choices)
	}
	// Where passwords are taken too, this would be a prompt for one, and leaving it unanswered
	// could count against the account.
	if len(state.PartialSuccessMethods) > 0 || !slices.Contains(l.allowed, "password") {
		choices = append(choices, l.withoutPrompt)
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
	return l.interactive(l.route.Password)
}

// withoutPrompt suits a server that asks nothing, as when it has the login approved on a phone.
func (l *login) withoutPrompt() ssh.AuthMethod {
	if l.interacted || l.passwordRefused || !slices.Contains(l.allowed, "keyboard-interactive") {
		return nil
	}
	return l.interactive("")
}

func (l *login) interactive(password string) ssh.AuthMethod {
	l.interacted = true
	l.allow(personsTime)
	answered := password == ""
	return ssh.KeyboardInteractive(func(_, _ string, questions []string, echoes []bool) ([]string, error) {
		if len(questions) == 0 {
			return nil, nil
		}
		if answered || len(questions) > 1 || echoes[0] {
			return nil, errors.New("the server wants more than a password")
		}
		answered = true
		return []string{password}, nil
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
	advice := "Check the target's user, private-key and password."
	if l.route.IsJump {
		advice = "Check its User and IdentityFile in the SSH configuration."
	} else if slices.ContainsFunc(l.allowed, func(method string) bool { return method != "publickey" && method != "password" }) {
		advice += " " + tryNative
	}
	return connectError(fault.CodeAuth, "Authentication failed for %s@%s. %s The server accepts %q. %s",
		l.route.User, l.route.address(), text.String(), strings.Join(l.allowed, ", "), advice)
}
