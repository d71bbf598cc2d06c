package history

import (
	"context"
	"database/sql"
	"slices"

	"sheaf/internal/blob"
	"sheaf/internal/core"
)

// deleteRows is how many rows go at once, so that new ones are not kept waiting.
const deleteRows = 2000

func column[T any](x *Index, query string, args ...any) (values []T, err error) {
	err = x.query(query, args, func(rows *sql.Rows) (bool, error) {
		var v T
		if err := rows.Scan(&v); err != nil {
			return false, err
		}
		values = append(values, v)
		return true, nil
	})
	return values, err
}

// Jobs lists the jobs that have records.
func (x *Index) Jobs() ([]int64, error) {
	// This hops from job to job, where DISTINCT would read every row.
	return column[int64](x, `WITH RECURSIVE jobs(job) AS (SELECT min(job) FROM attempts
		UNION ALL SELECT (SELECT min(job) FROM attempts WHERE job > jobs.job) FROM jobs WHERE job IS NOT NULL)
		SELECT job FROM jobs WHERE job IS NOT NULL`)
}

// Blobs lists the blobs that hold the logs and outputs of the jobs from first to last.
func (x *Index) Blobs(first, last int64) ([]string, error) {
	return column[string](x, "SELECT blob FROM blobs WHERE job BETWEEN ? AND ?", first, last)
}

// Forget removes a job's records from the index.
func (x *Index) Forget(ctx context.Context, job int64) error {
	if err := x.Flush(); err != nil {
		return err
	}
	_, err := x.db.ExecContext(ctx, "DELETE FROM blobs WHERE job = ?", job)
	for n := int64(deleteRows); err == nil && n == deleteRows; {
		result, execErr := x.db.ExecContext(ctx,
			"DELETE FROM attempts WHERE seq IN (SELECT seq FROM attempts WHERE job = ? LIMIT ?)", job, deleteRows)
		if err = execErr; err == nil {
			n, err = result.RowsAffected()
		}
	}
	return x.check(err)
}

// Prune returns a segment like s without the records of jobs that are gone, or none
// if no record is left. The old segment's blob is the caller's to remove.
func Prune(store *blob.Store, s Segment, gone func(job int64) bool) ([]Segment, error) {
	if !slices.ContainsFunc(s.Jobs, func(job int64) bool { return !gone(job) }) {
		return nil, nil
	}
	records, err := readSegment(store, s)
	if err != nil {
		return nil, err
	}
	pruned, err := WriteSegment(store, slices.DeleteFunc(records, func(r core.Record) bool { return gone(r.Job) }))
	return []Segment{pruned}, err
}
