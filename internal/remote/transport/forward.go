package transport

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"time"

	"golang.org/x/crypto/ssh"
)

// Of the agent's protocol (draft-ietf-sshm-ssh-agent).
const (
	agentFailure     = 5
	agentListRequest = 11
	agentSignRequest = 13
	maxAgentMessage  = 256 << 10
)

// maxAgentChannels keeps a server from using up the controller's files.
const maxAgentChannels = 64

// answerChannels lets a server open channels to the forwarded agent, and no others.
func answerChannels(channels <-chan ssh.NewChannel, agentSocket string) {
	open := make(chan struct{}, maxAgentChannels)
	for asked := range channels {
		if agentSocket == "" || asked.ChannelType() != "auth-agent@openssh.com" {
			_ = asked.Reject(ssh.Prohibited, "not requested")
			continue
		}
		select {
		case open <- struct{}{}:
			go func() {
				relayToAgent(asked, agentSocket)
				<-open
			}()
		default:
			_ = asked.Reject(ssh.ResourceShortage, "too many agent channels")
		}
	}
}

// relayToAgent lets the server list keys and have things signed, and nothing else. The agent cannot
// be told that the requests come from afar, so it would even load a library at their word.
func relayToAgent(asked ssh.NewChannel, socket string) {
	agent, err := net.DialTimeout("unix", socket, 3*time.Second)
	if err != nil {
		_ = asked.Reject(ssh.ConnectionFailed, "no agent")
		return
	}
	defer closeAll(agent)
	server, requests, err := asked.Accept()
	if err != nil {
		return
	}
	defer closeAll(server)
	go func() {
		ssh.DiscardRequests(requests)
		closeAll(agent) // Ends a wait for a touch that nobody needs.
	}()
	for err == nil {
		err = relayRequest(server, agent)
	}
}

func relayRequest(server, agent io.ReadWriter) error {
	request, err := readAgentMessage(server)
	if err != nil {
		return err
	}
	answer := []byte{0, 0, 0, 1, agentFailure}
	if kind := request[4]; kind == agentListRequest || kind == agentSignRequest {
		if _, err := agent.Write(request); err != nil {
			return err
		}
		if answer, err = readAgentMessage(agent); err != nil {
			return err
		}
	}
	_, err = server.Write(answer)
	return err
}

// readAgentMessage returns four bytes of length, one of kind, and the rest.
func readAgentMessage(source io.Reader) ([]byte, error) {
	message := make([]byte, 4)
	if _, err := io.ReadFull(source, message); err != nil {
		return nil, err
	}
	length := binary.BigEndian.Uint32(message)
	if length == 0 || length > maxAgentMessage {
		return nil, errors.New("not a message of the agent's protocol")
	}
	message = append(message, make([]byte, length)...)
	_, err := io.ReadFull(source, message[4:])
	return message, err
}
