package ledger

import (
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"sheaf/internal/wire"
)

// A page is full at this size, or once its entries have ended this far apart, so that a
// quiet grid's pages expire too.
const (
	pageBytes = 512 << 10
	pageSpan  = int64(30 * 24 * time.Hour / time.Microsecond)
	// accountBytes is about what an account takes.
	accountBytes = 64
	// maxSummarised is the most accounts that a page with a summary has.
	maxSummarised = 8
)

// page is a run of entries. It only grows, so a shallow copy can be read while it does.
type page struct {
	Version  int        `cbor:"1,keyasint"`
	Accounts []*Account `cbor:"2,keyasint,omitempty"`
	Workers  []string   `cbor:"3,keyasint,omitempty"`
	// Rows has a [row] for each entry, as signed varints. CBOR would take several times as
	// long to read.
	Rows   []byte `cbor:"4,keyasint,omitempty"`
	Bounds bounds `cbor:"5,keyasint"`
	// summary is set once it is full, for the catalogue.
	summary []subtotal
}

// bounds lets a query pass over a page.
type bounds struct {
	Started  int64 `cbor:"1,keyasint"`
	Ended    int64 `cbor:"2,keyasint"`
	FirstJob int64 `cbor:"3,keyasint"`
	LastJob  int64 `cbor:"4,keyasint"`
}

// row is an entry as numbers. The first few are stored as differences from the row before.
type row [15]int64

const differenced = 3

const (
	copyFlag = 1 << iota
	holderFlag
	fateShift = iota
)

func (e *Entry) row(account, worker int) row {
	flags := int64(e.Fate) << fateShift
	if e.Copy {
		flags |= copyFlag
	}
	if e.Holder {
		flags |= holderFlag
	}
	return row{
		e.Ended, int64(e.Attempt), e.Task, int64(account), int64(worker), e.Number, e.Tasks, e.Succeeded,
		e.Duration, e.Kept, e.CPU, e.PeakMemory, e.ExitCode, int64(e.Outcome), flags,
	}
}

var errRows = errors.New("its rows are malformed")

// each shows every entry to visit, which must not keep the pointer.
func (p *page) each(visit func(*Entry) error) error {
	return p.eachPlaced(func(e *Entry, _, _ int) error { return visit(e) })
}

// eachPlaced also gives the places of an entry's account and worker in the page's lists.
func (p *page) eachPlaced(visit func(e *Entry, account, worker int) error) error {
	if slices.Contains(p.Accounts, nil) {
		return errRows
	}
	var r row
	var e Entry
	for data := p.Rows; len(data) > 0; {
		for i := range r {
			v, n := binary.Varint(data)
			if n <= 0 {
				return errRows
			}
			if data = data[n:]; i < differenced {
				v += r[i]
			}
			r[i] = v
		}
		if uint64(r[3]) >= uint64(len(p.Accounts)) || uint64(r[4]) >= uint64(len(p.Workers)) || uint64(r[14]>>fateShift) >= fates {
			return errRows
		}
		e = Entry{
			Ended: r[0], Attempt: wire.AttemptID(r[1]), Task: r[2], Account: p.Accounts[r[3]], Worker: p.Workers[r[4]],
			Number: r[5], Tasks: r[6], Succeeded: r[7], Duration: r[8], Kept: r[9], CPU: r[10], PeakMemory: r[11], ExitCode: r[12],
			Outcome: wire.Outcome(r[13]), Fate: Fate(r[14] >> fateShift), Copy: r[14]&copyFlag != 0, Holder: r[14]&holderFlag != 0,
		}
		if err := visit(&e, int(r[3]), int(r[4])); err != nil {
			return err
		}
	}
	return nil
}

// writer appends to a page.
type writer struct {
	page
	accounts map[Account]int
	workers  map[string]int
	// totals has one for each account.
	totals []Total
	last   row
	opened int64 // when its first entry ended
}

func newWriter() *writer {
	return &writer{page: page{Version: formatVersion}, accounts: map[Account]int{}, workers: map[string]int{}}
}

func (w *writer) empty() bool { return len(w.Rows) == 0 }

func (w *writer) takes(e *Entry) bool {
	return w.empty() || len(w.Rows)+accountBytes*len(w.Accounts) < pageBytes && e.Ended-w.opened < pageSpan
}

func (w *writer) add(e *Entry) {
	account, known := w.accounts[*e.Account]
	if !known {
		account, w.Accounts = len(w.Accounts), append(w.Accounts, new(*e.Account))
		w.accounts[*e.Account], w.totals = account, append(w.totals, Total{})
	}
	w.totals[account].addWhole(e)
	worker, known := w.workers[e.Worker]
	if !known {
		worker, w.Workers = len(w.Workers), append(w.Workers, e.Worker)
		w.workers[e.Worker] = worker
	}
	if b, job := w.Bounds, e.Account.Job; w.empty() {
		w.Bounds, w.opened = bounds{e.Started(), e.Ended, job, job}, e.Ended
	} else {
		w.Bounds = bounds{min(b.Started, e.Started()), max(b.Ended, e.Ended), min(b.FirstJob, job), max(b.LastJob, job)}
	}
	r := e.row(account, worker)
	for i, v := range r {
		if i < differenced {
			v -= w.last[i]
		}
		w.Rows = binary.AppendVarint(w.Rows, v)
	}
	w.last = r
}

// close returns the page, to which nothing more is added.
func (w *writer) close() page {
	for i := 0; i < len(w.totals) && len(w.totals) <= maxSummarised; i++ {
		w.summary = append(w.summary, subtotal{Account: w.Accounts[i], Total: w.totals[i]})
	}
	return w.page
}
