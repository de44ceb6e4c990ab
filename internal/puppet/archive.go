package puppet

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/klauspost/compress/gzip"
)

// weight is about what an entry adds to a tar.
func (e entry) weight() int64 {
	const header = 512
	if e.info.IsDir() {
		return header
	}
	return header + e.info.Size()
}

// writeArchive gives a fault if the modules cannot be read, and out's own error if that fails.
func writeArchive(out io.Writer, entries []entry) error {
	zipped := gzip.NewWriter(out)
	archive, buffer := tar.NewWriter(zipped), make([]byte, 64<<10)
	for _, item := range entries {
		err := item.write(archive, buffer)
		if problem, ok := errors.AsType[*fs.PathError](err); ok && problem.Path == item.source {
			return unreadable(err)
		} else if err != nil {
			return err
		}
	}
	if err := archive.Close(); err != nil {
		return err
	}
	return zipped.Close()
}

// write uses the GNU format, which is what ruby/archive.rb reads.
func (e entry) write(archive *tar.Writer, buffer []byte) error {
	header := tar.Header{Name: e.name, Typeflag: tar.TypeDir, Mode: 0o755, ModTime: time.Unix(0, 0), Format: tar.FormatGNU}
	if e.info.IsDir() {
		return archive.WriteHeader(&header)
	}
	file, err := os.Open(e.source)
	if err != nil {
		return err
	}
	defer file.Close()
	header.Typeflag, header.Size = tar.TypeReg, e.info.Size()
	if e.info.Mode()&0o111 == 0 {
		header.Mode = 0o644
	}
	if err := archive.WriteHeader(&header); err != nil {
		return err
	}
	copied, err := io.CopyBuffer(archive, io.LimitReader(file, header.Size), buffer)
	if err != nil {
		return err
	}
	now, err := file.Stat()
	if err == nil && (copied != header.Size || now.Size() != header.Size || !now.ModTime().Equal(e.info.ModTime())) {
		return unreadable(fmt.Errorf("%s changed while it was read. Run the command again", e.source))
	}
	return err
}
