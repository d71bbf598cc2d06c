package history

import (
	"context"
	"database/sql"
	"encoding/json"

	"sheaf/internal/codec"
	"sheaf/internal/core"
)

// A page ends at whichever of these comes first. Writes wait while one is read.
const (
	PageRecords = 1024
	pageBytes   = 4 << 20
)

// After returns a page of a job's records in the order in which they ended, from
// those after one sequence number and through another.
func (x *Index) After(job int64, after, through uint64) ([]core.Record, error) {
	return x.page(`SELECT record FROM attempts INDEXED BY attempts_by_job
		WHERE job = ? AND seq > ? AND seq <= ? AND task >= 0 ORDER BY seq LIMIT ?`, job, after, through, PageRecords)
}

// Latest returns a page of up to so many records in task order: for each task from first to
// last, its newest through a sequence number.
func (x *Index) Latest(job int64, first, last uint32, through uint64, most int) ([]core.Record, error) {
	// With max(), SQLite takes a bare column from the row that holds the maximum.
	return x.page(`SELECT record FROM (SELECT record, max(seq) FROM attempts INDEXED BY attempts_by_task
		WHERE job = ? AND task BETWEEN ? AND ? AND seq <= ? GROUP BY task ORDER BY task LIMIT ?)`,
		job, first, last, through, min(most, PageRecords))
}

// LatestOf is [Index.Latest] for some tasks, in their order. It spends nothing on those between them.
func (x *Index) LatestOf(job int64, tasks []uint32, through uint64) ([]core.Record, error) {
	list, err := json.Marshal(tasks)
	if err != nil || len(tasks) == 0 {
		return nil, err
	}
	return x.page(`SELECT record FROM json_each(?) AS wanted CROSS JOIN attempts ON seq =
		(SELECT max(seq) FROM attempts INDEXED BY attempts_by_task WHERE job = ? AND task = wanted.value AND seq <= ?)
		ORDER BY wanted.rowid LIMIT ?`, string(list), job, through, PageRecords)
}

// Spans returns up to so many of a job's attempts through a sequence number, the last to have ended first.
// It spends next to nothing on a batch's further records.
func (x *Index) Spans(job int64, through uint64, most int) (spans []core.Span, err error) {
	for more := true; more && err == nil && len(spans) < most; {
		more = false
		size := 0
		err = x.query(`SELECT record FROM attempts INDEXED BY attempts_by_job WHERE job = ? AND seq <= ? ORDER BY seq DESC`,
			[]any{job, through}, func(rows *sql.Rows) (bool, error) {
				var r core.Record
				n, err := x.scan(rows, &r)
				if err != nil {
					return false, err
				} else if r.Follows() { // it is its batch's last, and those are numbered in a row
					through, more = min(r.Seq+1-uint64(r.Batch), r.Seq-1), true
					return false, nil
				}
				spans, through, size = append(spans, r.Span()), r.Seq-1, size+n
				more = len(spans) == most || len(spans)%PageRecords == 0 || size >= pageBytes
				return !more, nil
			})
	}
	return spans, err
}

// query reads an index that has all that was added. It calls scan on each row, for as
// long as that asks for more.
func (x *Index) query(query string, args []any, scan func(*sql.Rows) (more bool, err error)) error {
	if err := x.Flush(); err != nil {
		return err
	}
	rows, err := x.db.QueryContext(context.Background(), query, args...)
	if err != nil {
		return x.check(err)
	}
	defer rows.Close()
	for more := true; more && rows.Next(); {
		if more, err = scan(rows); err != nil {
			return x.check(err)
		}
	}
	return x.check(rows.Err())
}

func (x *Index) page(query string, args ...any) (records []core.Record, err error) {
	size := 0
	err = x.query(query, args, func(rows *sql.Rows) (bool, error) {
		var r core.Record
		n, err := x.scan(rows, &r)
		if err != nil {
			return false, err
		}
		records, size = append(records, r), size+n
		return size < pageBytes, nil
	})
	return records, err
}

func (x *Index) scan(rows *sql.Rows, r *core.Record) (size int, err error) {
	var data sql.RawBytes
	if err := rows.Scan(&data); err != nil {
		return 0, err
	}
	if err = codec.Unmarshal(data, r); err != nil {
		x.damaged.Store(true)
	}
	return len(data), err
}
