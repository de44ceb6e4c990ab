package store

import (
	"context"

	"github.com/klauspost/compress/s2"
)

// SealedColumns lists TABLE.COLUMN.
func SealedColumns() (names []string) {
	for _, column := range sealedColumns {
		names = append(names, column.table+"."+column.name)
	}
	return names
}

// SealUnbound seals as the first format did.
func (s *Store) SealUnbound(plain string) []byte {
	return s.sealer.ciphers[0].Seal([]byte{formatUnbound}, nil, s2.Encode(nil, []byte(plain)), nil)
}

func (s *Store) Tamper(ctx context.Context, query string, args ...any) error {
	return s.exec(ctx, query, args...)
}

func (s *Store) Column(ctx context.Context, query string) ([]string, error) {
	return s.column(ctx, query)
}

// Disconnect drops the connections, as an outage does.
func (s *Store) Disconnect() {
	s.reader.SetMaxIdleConns(0)
	s.writer.SetMaxIdleConns(0)
}
