// Package history keeps the attempts that have ended.
//
// The durable form is the journal and, behind a checkpoint, segments. The SQLite
// database is only an index of those: it is not synced at every write, and one
// that is damaged, missing or of another version is built again.
package history

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"sheaf/internal/codec"
	"sheaf/internal/core"
)

const (
	schemaVersion = 1
	// An attempt that decided nothing, such as a copy that lost, has the task -1.
	schema = `
CREATE TABLE attempts (seq INTEGER PRIMARY KEY, job INTEGER NOT NULL, task INTEGER NOT NULL, record BLOB NOT NULL);
CREATE TABLE blobs (job INTEGER NOT NULL, blob TEXT NOT NULL, PRIMARY KEY (job, blob)) WITHOUT ROWID;
CREATE INDEX attempts_by_job ON attempts (job);
CREATE INDEX attempts_by_task ON attempts (job, task);`

	// insertRows is how many rows go into one statement.
	insertRows = 32
)

// Index is the database. It is safe for concurrent use.
type Index struct {
	path    string
	db      *sql.DB
	insert  map[int]*sql.Stmt // by the number of rows
	damaged atomic.Bool

	mu      sync.Mutex
	pending []row
	last    uint64

	writing sync.Mutex
	failure error // a write failed, so the index has a hole
}

// row is a record as it waits to be written, in a fraction of a [core.Record]'s memory.
type row struct {
	seq       uint64
	job, task int64
	record    []byte
	blobs     []string
}

func rowOf(r *core.Record) row {
	encoded := row{seq: r.Seq, job: r.Job, task: int64(r.Task), record: codec.Marshal(r)}
	if r.Verdict == core.Moot {
		encoded.task = -1
	}
	for _, log := range r.Result.Streams() {
		if log.Blob != "" {
			encoded.blobs = append(encoded.blobs, log.Blob)
		}
	}
	return encoded
}

// Open opens the index, or else starts an empty one.
func Open(ctx context.Context, path string) (*Index, error) {
	x, err := open(ctx, path)
	if err != nil && ctx.Err() == nil {
		if err := remove(path); err != nil {
			return nil, err
		}
		x, err = open(ctx, path)
	}
	if err != nil {
		return nil, fmt.Errorf("opening the history in %s: %w", path, err)
	}
	return x, nil
}

func open(ctx context.Context, path string) (*Index, error) {
	uri := url.URL{
		Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"),
		// Exclusive locking needs no shared memory, which network file systems lack.
		RawQuery: "_pragma=auto_vacuum(full)&_pragma=locking_mode(exclusive)&_pragma=journal_mode(wal)&_pragma=synchronous(normal)" +
			"&_pragma=journal_size_limit(4194304)",
	}
	db, err := sql.Open("sqlite", uri.String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	x := &Index{path: path, db: db, insert: map[int]*sql.Stmt{}}
	if err := x.prepare(ctx); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return x, nil
}

func (x *Index) prepare(ctx context.Context) error {
	var found int
	err := x.db.QueryRowContext(ctx, "PRAGMA user_version").Scan(&found)
	switch {
	case err != nil:
	case found == 0:
		_, err = x.db.ExecContext(ctx, fmt.Sprintf("BEGIN; %s PRAGMA user_version = %d; COMMIT", schema, schemaVersion))
	case found != schemaVersion:
		err = errors.New("another version")
	}
	for _, rows := range []int{1, insertRows} {
		if err == nil {
			x.insert[rows], err = x.db.PrepareContext(ctx, "INSERT INTO attempts VALUES (?,?,?,?)"+strings.Repeat(",(?,?,?,?)", rows-1))
		}
	}
	if err != nil {
		return err
	}
	return x.db.QueryRowContext(ctx, "SELECT coalesce(max(seq), 0) FROM attempts").Scan(&x.last)
}

func remove(path string) error {
	return errors.Join(os.RemoveAll(path), os.RemoveAll(path+"-wal"), os.RemoveAll(path+"-shm"))
}

// Close writes what is pending and closes the index. One that has proved damaged
// is removed.
func (x *Index) Close() error {
	err := errors.Join(x.Flush(), x.db.Close())
	if x.damaged.Load() {
		return remove(x.path)
	}
	return err
}

// Last is the sequence number of the newest record.
func (x *Index) Last() uint64 {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.last
}

// Add queues records for the next Flush, skipping those that the index has. It
// returns how many are queued.
func (x *Index) Add(records []core.Record) int {
	x.mu.Lock()
	defer x.mu.Unlock()
	for i := range records {
		if r := &records[i]; r.Seq > x.last {
			x.pending, x.last = append(x.pending, rowOf(r)), r.Seq
		}
	}
	return len(x.pending)
}

// Truncate drops the records after seq, which a repaired journal no longer has.
func (x *Index) Truncate(ctx context.Context, seq uint64) error {
	if err := x.Flush(); err != nil {
		return err
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.last = min(x.last, seq)
	_, err := x.db.ExecContext(ctx, "DELETE FROM attempts WHERE seq > ?", seq)
	return x.check(err)
}

// Flush writes the queued records. After an error the index must be opened again.
func (x *Index) Flush() error {
	x.writing.Lock()
	defer x.writing.Unlock()
	x.mu.Lock()
	records := x.pending
	x.pending = nil
	x.mu.Unlock()
	if x.failure == nil && x.damaged.Load() {
		x.failure = errors.New("the history index is damaged, and will be built again")
	}
	if x.failure == nil && len(records) > 0 {
		x.failure = x.check(x.write(records))
	}
	return x.failure
}

func (x *Index) write(records []row) error {
	ctx := context.Background() // a reader who gives up must not undo the write
	tx, err := x.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	args := make([]any, 0, 4*insertRows)
	for len(records) > 0 {
		rows := 1
		if len(records) >= insertRows {
			rows = insertRows
		}
		args = args[:0]
		for _, r := range records[:rows] {
			args = append(args, int64(r.seq), r.job, r.task, r.record)
			for _, blob := range r.blobs {
				if err == nil {
					_, err = tx.ExecContext(ctx, "INSERT OR IGNORE INTO blobs VALUES (?,?)", r.job, blob)
				}
			}
		}
		if err == nil {
			_, err = tx.StmtContext(ctx, x.insert[rows]).ExecContext(ctx, args...)
		}
		if err != nil {
			_ = tx.Rollback()
			return err
		}
		records = records[rows:]
	}
	return tx.Commit()
}

// check notes whether an error shows damage.
func (x *Index) check(err error) error {
	if err == nil {
		return nil
	}
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		switch e.Code() & 0xff {
		case sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CONSTRAINT:
			x.damaged.Store(true)
		}
	}
	return fmt.Errorf("history: %w", err)
}
