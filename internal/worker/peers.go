package worker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"time"

	"sheaf/internal/blob"
	"sheaf/internal/cache"
	"sheaf/internal/peer"
	"sheaf/internal/wait"
	"sheaf/internal/wire"
	"sheaf/internal/worker/state"
)

// This file serves other workers, and fetches the pieces that the server grants.

// NoListen is the address of a worker that serves no other.
const NoListen = "off"

// listen opens the port that the configuration names, if it names one.
func (w *Worker) listen(ctx context.Context) error {
	if address := w.config.Listen; address != "" && address != NoListen {
		if err := w.serve(ctx, address); err != nil {
			return fmt.Errorf("%w; choose another address with --listen, or turn it off", err)
		}
	}
	return nil
}

func (w *Worker) serve(ctx context.Context, address string) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return err
	}
	w.serving, err = peer.Serve(listener, w.openPiece, func() time.Duration { return time.Since(w.epoch) })
	return err
}

// locate says where the worker stands, now that it reaches the server from an address. By default it
// listens there and nowhere else, so a grid on loopback opens no port to the network.
func (w *Worker) locate(ctx context.Context, from net.Addr) wire.Peer {
	own, ok := from.(*net.TCPAddr)
	if !ok {
		return wire.Peer{}
	}
	if w.config.Listen == "" && !own.IP.Equal(w.own) {
		w.stopServing()
		if err := w.serve(ctx, (&net.TCPAddr{IP: own.IP, Zone: own.Zone}).String()); err != nil {
			w.config.Log.Warn("cannot serve inputs to other workers", "error", err)
		}
	}
	if w.own = own.IP; w.serving == nil {
		return wire.Peer{Subnet: peer.Subnet(own.IP)}
	}
	return w.serving.Describe(own.IP)
}

func (w *Worker) stopServing() {
	if w.serving != nil {
		_ = w.serving.Close() // those that were fetching go elsewhere
		w.serving = nil
	}
}

func (w *Worker) openPiece(name string, piece int) (*io.SectionReader, io.Closer, error) {
	e := w.cache.Find(name)
	if e == nil {
		return nil, nil, fs.ErrNotExist
	}
	defer e.Release() // an open file can be evicted
	return e.Piece(piece)
}

// moveData does what a step asks for the cache. The caller holds mu.
func (w *Worker) moveData(actions *state.Actions) {
	for _, queued := range actions.Ahead {
		a := w.adopt(queued)
		w.routines.Go(func() { w.fetchAhead(a) })
	}
	for _, grant := range actions.Grants {
		w.follow(grant)
	}
	for _, content := range actions.Doubt {
		if e := w.cache.Find(content.Blob); e != nil {
			e.Doubt()
			e.Release()
		}
	}
}

// follow carries out a grant in the background. The caller holds mu.
func (w *Worker) follow(grant wire.Grant) {
	link, fetched := w.relinked, &tally{}
	if a := w.attempts[grant.Attempt]; a != nil {
		fetched = &a.fetched
	}
	w.routines.Go(func() {
		report := wire.Fetched{Grant: grant.ID}
		if e := w.cache.Find(grant.Content.Blob); e != nil {
			w.fetchPieces(&grant, e, fetched, &report)
			e.Release()
		}
		if report.Pieces < len(grant.Pieces) && report.Fault == 0 { // or it would be granted again at once
			wait.For(w.alive, retryPause)
		}
		w.update(func(time.Duration) {
			if w.relinked == link {
				w.state.Fetched(report)
			}
		})
	})
}

func (w *Worker) fetchPieces(grant *wire.Grant, e *cache.Entry, fetched *tally, report *wire.Fetched) {
	counter := &fetched.fromServer
	if grant.Source != "" {
		counter = &fetched.fromPeers
	}
	for _, piece := range grant.Pieces {
		segment, prepared := e.Segment(piece)
		if !prepared {
			return
		}
		var stored, err error
		keep := func(data []byte, crossed int64) error {
			counter.Add(crossed) // first, since the last piece sets the attempt going
			report.Bytes += crossed
			stored = e.Put(piece, data)
			return stored
		}
		begun := time.Now()
		switch {
		case e.Has(piece):
			report.Pieces++
			continue
		case grant.Source != "":
			err = w.peers.Fetch(w.alive, grant, piece, segment.Size, keep)
		default:
			err = w.request(w.alive, pieceRequest(grant.Attempt, e.Blob, piece), func(body io.Reader) error {
				return peer.Receive(body, segment.Size, keep)
			})
		}
		if err != nil {
			report.Fault = w.blame(grant, e, err, stored)
			return
		}
		report.Pieces++
		w.peers.Note(time.Since(begun))
	}
}

// blame decides whose fault a failed transfer is. Another worker's never reaches a task. Stored is the
// error from the cache, if it got that far.
func (w *Worker) blame(grant *wire.Grant, e *cache.Entry, err, stored error) wire.Fault {
	corrupt := errors.Is(err, blob.ErrMismatch)
	switch {
	case w.alive.Err() != nil || grant.Source == "" && passing(err):
		return 0
	case grant.Source == "" && corrupt:
		e.Fail(errors.New("the server's copy is damaged"))
		return 0
	case grant.Source == "" || stored != nil && !corrupt:
		e.Fail(err)
		return 0
	case errors.Is(err, fs.ErrNotExist):
		return wire.Absent
	}
	if w.complaints.Allow() {
		w.config.Log.Info("cannot fetch from another worker; trying elsewhere", "name", grant.Source, "address", grant.Address, "error", err)
	}
	if corrupt {
		return wire.Corrupt
	}
	return wire.Unreachable
}
