package sshconfig

import (
	"cmp"
	"crypto/sha1" // OpenSSH defines %C with it; it only names files.
	"encoding/hex"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"regexp"
	"strconv"
	"strings"
)

var (
	pathTokens    = regexp.MustCompile(`^~[^/]*|%.?|\$\{[^}]*\}`)
	commandTokens = regexp.MustCompile(`%.?`)
	// A token may stand inside any kind of quotes, so no quoting could make other text safe.
	shellSafe = regexp.MustCompile(`^[\pL\pN_.:@%+/][\pL\pN_.:@%+/,=-]*$`)
)

// Shell is the program that runs ProxyCommand and Match exec.
func Shell() string {
	if shell, err := exec.LookPath(os.Getenv("SHELL")); err == nil && !noLogin.MatchString(shell) {
		return shell
	}
	return "/bin/sh"
}

// Service accounts have such shells.
var noLogin = regexp.MustCompile(`/(nologin|false)$`)

// ExpandPath replaces a leading ~, % tokens and ${VARIABLES}.
func (h *Host) ExpandPath(path string) (string, error) {
	return replaceAll(pathTokens, path, func(token string) (string, error) {
		switch token[0] {
		case '~':
			return h.homeOf(token[1:])
		case '$':
			value, set := os.LookupEnv(token[2 : len(token)-1])
			if !set {
				return "", fmt.Errorf("%s is not set", token)
			}
			return value, nil
		}
		return h.token(token)
	})
}

// ExpandCommand replaces % tokens. It refuses a host or user name that a shell would act on.
func (h *Host) ExpandCommand(command string) (string, error) {
	return replaceAll(commandTokens, command, func(token string) (string, error) {
		value, err := h.token(token)
		if err == nil && strings.ContainsAny(token, "hknr") && !shellSafe.MatchString(value) {
			return "", fmt.Errorf("%q cannot safely stand for %s in a shell command", value, token)
		}
		return value, err
	})
}

func replaceAll(tokens *regexp.Regexp, text string, valueOf func(string) (string, error)) (string, error) {
	var failure error
	expanded := tokens.ReplaceAllStringFunc(text, func(token string) string {
		value, err := valueOf(token)
		failure = cmp.Or(failure, err)
		return value
	})
	if failure != nil {
		return "", fmt.Errorf("in %q, %w", text, failure)
	}
	return expanded, nil
}

func (h *Host) homeOf(name string) (string, error) {
	if name == "" {
		return h.account.Home, nil
	}
	account, err := user.Lookup(name)
	if err != nil {
		return "", err
	}
	return account.HomeDir, nil
}

func (h *Host) token(token string) (string, error) {
	switch token {
	case "%%":
		return "%", nil
	case "%d":
		return h.account.Home, nil
	case "%h":
		return h.Name(), nil
	case "%i":
		return strconv.Itoa(os.Getuid()), nil
	case "%j":
		return h.Value("proxyjump"), nil
	case "%k":
		return cmp.Or(h.Value("hostkeyalias"), h.alias), nil
	case "%l":
		return os.Hostname()
	case "%L":
		name, err := os.Hostname()
		short, _, _ := strings.Cut(name, ".")
		return short, err
	case "%n":
		return h.alias, nil
	case "%p":
		return strconv.Itoa(h.Port()), nil
	case "%r":
		return h.User(), nil
	case "%u":
		return h.account.Name, nil
	case "%C":
		parts, err := h.ExpandPath("%l%h%p%r%j")
		sum := sha1.Sum([]byte(parts))
		return hex.EncodeToString(sum[:]), err
	}
	return "", fmt.Errorf("%s is not a known token", token)
}
