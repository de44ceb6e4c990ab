package sshconfig

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	commandTimeout = 30 * time.Second
	// commandMemory spares a run from repeating a Match exec command for every step of every target.
	commandMemory = time.Minute
)

// match evaluates a Match line. As in ssh, no command runs once a criterion has failed.
func (p *pass) match(words []string) (bool, error) {
	matched := true
	for len(words) > 0 {
		criterion, argument, joined := strings.Cut(words[0], "=")
		criterion, negated := strings.CutPrefix(strings.ToLower(criterion), "!")
		words = words[1:]
		if !joined && criterion != "all" && criterion != "final" && criterion != "canonical" {
			if len(words) == 0 {
				return false, fmt.Errorf("the Match criterion %q needs a value", criterion)
			}
			argument, words = words[0], words[1:]
		}
		p.wantsFinal = p.wantsFinal || criterion == "final"
		if matched {
			holds, err := p.holds(criterion, argument)
			if err != nil {
				return false, err
			}
			matched = holds != negated
		}
	}
	return matched, nil
}

func (p *pass) holds(criterion, argument string) (bool, error) {
	patterns := strings.Split(argument, ",")
	hostPatterns := strings.Split(strings.ToLower(argument), ",")
	switch criterion {
	case "all":
		return true, nil
	case "final", "canonical":
		return p.final, nil
	case "host":
		return Matches(p.host.Name(), hostPatterns), nil
	case "originalhost":
		return Matches(strings.ToLower(p.host.alias), hostPatterns), nil
	case "user":
		return Matches(p.host.User(), patterns), nil
	case "localuser":
		return Matches(p.host.account.Name, patterns), nil
	case "tagged":
		return Matches(p.host.Value("tag"), patterns), nil
	case "sessiontype":
		return Matches("exec", patterns), nil
	case "localnetwork":
		return isOnNetwork(patterns)
	case "exec":
		command, err := p.host.ExpandCommand(argument)
		if err != nil {
			return false, err
		}
		return p.reader.commands.succeeds(command)
	}
	return false, fmt.Errorf("the Match criterion %q is not supported", criterion)
}

func isOnNetwork(networks []string) (bool, error) {
	addresses, err := net.InterfaceAddrs()
	if err != nil {
		return false, err
	}
	for _, text := range networks {
		_, network, err := net.ParseCIDR(text)
		if err != nil {
			return false, err
		}
		if slices.ContainsFunc(addresses, func(address net.Addr) bool {
			local, ok := address.(*net.IPNet)
			return ok && network.Contains(local.IP)
		}) {
			return true, nil
		}
	}
	return false, nil
}

// commandResults remembers how recent Match exec commands ended.
type commandResults struct {
	mu      sync.Mutex
	since   time.Time
	results map[string]func() (bool, error)
}

func (c *commandResults) succeeds(command string) (bool, error) {
	c.mu.Lock()
	if time.Since(c.since) > commandMemory {
		c.since, c.results = time.Now(), map[string]func() (bool, error){}
	}
	result, known := c.results[command]
	if !known {
		result = sync.OnceValues(func() (bool, error) { return runCondition(command) })
		c.results[command] = result
	}
	c.mu.Unlock()
	return result()
}

func runCondition(command string) (bool, error) {
	ctx, cancel := context.WithTimeout(context.Background(), commandTimeout)
	defer cancel()
	err := exec.CommandContext(ctx, Shell(), "-c", command).Run()
	if ctx.Err() != nil {
		return false, fmt.Errorf("the Match exec command did not end within %s", commandTimeout)
	}
	if _, failed := errors.AsType[*exec.ExitError](err); failed {
		return false, nil
	}
	return err == nil, err
}
