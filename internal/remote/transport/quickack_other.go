//go:build !linux

package transport

import (
	"io"
	"net"
)

func promptlyAcknowledged(socket net.Conn) io.ReadWriter { return socket }
