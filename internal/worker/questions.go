package worker

import (
	"io"
	"os"
	"path/filepath"
	"strings"

	"sheaf/internal/proc"
	"sheaf/internal/spec"
	"sheaf/internal/wire"
)

// This file answers the server's questions: for the output so far, and whether a directory is shared.

const (
	// How much output one answer carries, for each stream and in all.
	maxPeek   = 1 << 20
	maxAnswer = 4 << 20
)

func (w *Worker) answer(q *wire.Question) {
	answer := &wire.Answer{ID: q.ID}
	if strings.HasPrefix(filepath.Base(q.Proof), wire.ProofPrefix) {
		answer.Seen = w.sees(q)
	}
	budget := maxAnswer
	for _, peek := range q.Peek {
		w.mu.Lock()
		a := w.attempts[peek.Attempt]
		w.mu.Unlock()
		if a != nil && peek.Offset >= 0 {
			peek.Data, peek.Size = a.streams[peek.Stream&1].peek(peek.Offset, min(budget, maxPeek))
			budget -= len(peek.Data)
			answer.Peek = append(answer.Peek, peek)
		}
	}
	w.send(&wire.Up{Answer: answer})
}

// sees reports whether a user's tasks would find a proof. Root may see more than they, or on a
// network file system less, so a process of their account looks.
func (w *Worker) sees(q *wire.Question) bool {
	account, err := w.accountFor(q.User, q.Accounts)
	if err != nil {
		return false
	} else if account == nil {
		_, err := os.Stat(q.Proof)
		return err == nil
	}
	exit, err := w.pool.Run(w.alive, proc.Command{
		Args: []string{spec.ShellPath, "-c", `test -e "$0"`, q.Proof}, Dir: "/", Account: account, TimeLimit: wire.Lease, MaxOutput: maxPeek,
	}, [2]io.Writer{io.Discard, io.Discard})
	return err == nil && exit.Code == 0 && exit.Cause == 0
}
