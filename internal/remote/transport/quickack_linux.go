package transport

import (
	"io"
	"net"
	"syscall"
)

// promptlyAcknowledged turns off delayed ACKs, which Linux turns back on after every exchange.
// Until a command starts, sshd holds each small packet until the last is acknowledged, and that
// would stall a login for 40 ms at a time.
func promptlyAcknowledged(socket net.Conn) io.ReadWriter {
	raw, err := socket.(*net.TCPConn).SyscallConn()
	if err != nil {
		return socket
	}
	return quickAck{socket, raw}
}

type quickAck struct {
	net.Conn
	raw syscall.RawConn
}

func (q quickAck) Read(buffer []byte) (int, error) {
	_ = q.raw.Control(func(fd uintptr) { _ = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_QUICKACK, 1) })
	return q.Conn.Read(buffer)
}
