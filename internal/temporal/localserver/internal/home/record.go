package home

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"strconv"
	"syscall"
	"time"
)

// Record describes the server that runs, or ran last.
type Record struct {
	// Dir tells the original directory from a copy.
	Dir       Dir       `json:"dir"`
	PID       int       `json:"pid"`
	StartedAt time.Time `json:"started_at"`
	Port      int       `json:"port"`
	UIPort    int       `json:"ui_port"`
	UIToken   string    `json:"ui_token"`
}

// Address joins Host and a port.
func Address(port int) string { return net.JoinHostPort(Host, strconv.Itoa(port)) }

func (d Dir) record() string { return d.Path("server.json") }

// Publish announces a server. It counts as live until the result is closed or the process ends.
func (d Dir) Publish(record Record) (io.Closer, error) {
	file, err := os.OpenFile(d.record()+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	// Locking before the rename means that a locked record is always the holder's own.
	err = errors.Join(json.NewEncoder(file).Encode(record), syscall.Flock(int(file.Fd()), syscall.LOCK_EX))
	if err == nil {
		err = os.Rename(file.Name(), d.record())
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// Read returns the last record, or a zero one, and whether its server is live.
func (d Dir) Read() (record Record, live bool, err error) {
	file, err := os.Open(d.record())
	if errors.Is(err, fs.ErrNotExist) {
		return Record{}, false, nil
	} else if err != nil {
		return Record{}, false, err
	}
	defer func() { _ = file.Close() }()

	err = syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB)
	live = errors.Is(err, syscall.EWOULDBLOCK)
	if err != nil && !live {
		return Record{}, false, err
	}
	err = json.NewDecoder(file).Decode(&record)
	if err != nil && !live {
		// A power cut can tear the record, which costs only the remembered ports.
		return Record{}, false, nil
	}
	return record, live, err
}
