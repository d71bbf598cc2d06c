// Package traces reads recorded workloads and pools: SWF logs, WfFormat workflows, and
// tables of speeds and of availability. Any of them may be gzipped. Errors name the file,
// and the line where there is one.
package traces

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Limits of one trace, which are also those of a world.
const (
	MaxJobs     = 5_000_000
	MaxTasks    = 10_000_000
	MaxEdges    = 20_000_000
	MaxMachines = 100_000
	MaxCPUs     = 10_000_000
	// MaxNumber bounds times and speeds, so that their sums and products stay finite.
	MaxNumber = 1e12
)

// Limits of a file's size after decompression. Logs are streamed, and the rest is held whole.
const (
	maxLogBytes  = 1 << 30
	maxFileBytes = 256 << 20
)

// readFile gives parse the text of a file, and names the file in any error.
func readFile[T any](path string, limit int64, parse func(io.Reader) (T, error)) (result T, err error) {
	defer func() {
		if failed, ok := errors.AsType[*fs.PathError](err); ok {
			err = failed.Err
		}
		if err != nil {
			err = fmt.Errorf("%s: %w", path, err)
		}
	}()
	file, err := os.Open(path)
	if err != nil {
		return result, err
	}
	defer file.Close()
	buffered := bufio.NewReader(file)
	source := &bounded{from: buffered, limit: limit}
	if magic, _ := buffered.Peek(2); string(magic) == "\x1f\x8b" {
		if source.from, err = gzip.NewReader(buffered); err != nil {
			return result, fmt.Errorf("its gzip header is damaged: %w", err)
		}
	}
	result, err = parse(transform.NewReader(source, unicode.BOMOverride(transform.Nop)))
	if source.err != nil { // it explains whatever parse made of the part that came
		err = source.err
	}
	return result, err
}

// bounded is a reader that fails past a limit, and remembers why it failed.
type bounded struct {
	from        io.Reader
	limit, read int64
	err         error
}

func (b *bounded) Read(p []byte) (int, error) {
	n, err := b.from.Read(p)
	switch b.read += int64(n); {
	case b.read > b.limit:
		err = fmt.Errorf("it holds more than the limit of %d MiB", b.limit>>20)
	case errors.Is(err, io.ErrUnexpectedEOF):
		err = errors.New("its compressed data is cut short")
	}
	if !errors.Is(err, io.EOF) {
		b.err = err
	}
	return n, err
}

// number reads a table's cell, which the error calls what.
func number(cell, what string) (float64, error) {
	n, err := strconv.ParseFloat(strings.TrimSpace(cell), 64)
	if err != nil || !(n >= 0 && n <= MaxNumber) {
		return 0, fmt.Errorf("%s is %.40q, and must be a plain number from 0 to %g, such as 1500 or 2.5", what, cell, MaxNumber)
	}
	return n, nil
}
