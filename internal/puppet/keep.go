package puppet

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"io"
)

// Keep decides where an archive is read from later. It may call pack more than once, and is itself
// called for several archives at a time.
type Keep func(pack func(io.Writer) error) (Archive, error)

// InMemory is a Keep for bundles that are small.
func InMemory(pack func(io.Writer) error) (Archive, error) {
	var content bytes.Buffer
	err := pack(&content)
	return ArchiveOf(content.Bytes()), err
}

// ArchiveOf is an archive that is in memory already.
func ArchiveOf(content []byte) Archive {
	return Archive{
		Digest: digest(content), Size: int64(len(content)),
		Open: func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil },
	}
}

// Repacked is a Keep that holds nothing, and packs the files again when the archive is opened.
// They may have changed by then, so the reader must check the digest.
func Repacked(pack func(io.Writer) error) (Archive, error) {
	hash, size := sha256.New(), new(byteCount)
	err := pack(io.MultiWriter(hash, size))
	return Archive{Digest: hex.EncodeToString(hash.Sum(nil)), Size: int64(*size), Open: func() (io.ReadCloser, error) {
		packed, packing := io.Pipe()
		go func() { packing.CloseWithError(pack(packing)) }()
		return packed, nil
	}}, err
}

type byteCount int64

func (c *byteCount) Write(chunk []byte) (int, error) {
	*c += byteCount(len(chunk))
	return len(chunk), nil
}
