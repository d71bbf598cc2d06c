package journal

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"sheaf/internal/codec"
	"sheaf/internal/disk"
)

// damageNote keeps a damaged journal refused until it is repaired, although
// JetStream may by then have cut away the evidence.
const damageNote = "DAMAGED"

// Content is what a journal held when it was opened.
type Content struct {
	// Checkpoint names the newest checkpoint, or is empty. Commits follow it.
	Checkpoint string
	Commits    [][]byte
	// Notice, if not empty, tells what had to be mended.
	Notice string
}

// DamageError says that acknowledged entries are missing from both the stream
// and its copy.
type DamageError struct{ Detail string }

func (e *DamageError) Error() string { return e.Detail }

// Open starts the engine on a journal's directory, and opens or creates the
// journal. With repair, it gives up what follows damage instead of refusing. The
// caller stops the engine, also after an error.
func Open(ctx context.Context, dir string, engine Engine, repair bool) (*Journal, *Content, error) {
	if note, err := os.ReadFile(filepath.Join(dir, damageNote)); err == nil && !repair {
		return nil, nil, &DamageError{strings.TrimSpace(string(note))}
	}
	r := &recovery{Journal: &Journal{dir: dir}, engine: engine, found: map[uint64]entry{}, inStream: map[uint64]bool{}}
	if err := r.readCopy(); err != nil {
		return nil, nil, err
	}
	if err := r.readStream(ctx); err != nil {
		return nil, nil, err
	}
	content, err := r.assemble(ctx, repair)
	if err != nil {
		return nil, nil, errors.Join(err, r.Close())
	}
	return r.Journal, content, nil
}

// recovery gathers entries from the copy and the stream.
type recovery struct {
	*Journal
	engine Engine

	found      map[uint64]entry
	inStream   map[uint64]bool
	marker     entry  // the newest checkpoint
	last       uint64 // the highest sequence number that anything mentions
	streamLast uint64
	fresh      bool   // there were no stream files
	original   string // where the files were saved as they were found

	bothDamaged bool // the stream's blocks and the copy
}

func (r *recovery) add(e entry) error {
	if err := codec.CheckVersion("the journal", e.version(), version); err != nil {
		return err
	}
	r.found[e.seq()], r.last = e, max(r.last, e.seq())
	if e.has(flagCheckpoint) && (r.marker == nil || e.seq() > r.marker.seq()) {
		r.marker = e
	}
	return nil
}

func (r *recovery) readCopy() error {
	_, err := os.Stat(filepath.Join(r.dir, streamDir))
	r.fresh = errors.Is(err, fs.ErrNotExist)
	raw, err := os.ReadFile(filepath.Join(r.dir, copyFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	entries, clean := scan(raw)
	for _, e := range entries {
		if err := r.add(e); err != nil {
			return err
		}
	}
	if !clean || len(entries) == 0 && !r.fresh {
		// The stream may be all there is, and JetStream rewrites what it finds
		// damaged.
		return r.saveOriginal()
	}
	return os.MkdirAll(r.dir, 0o700)
}

func (r *recovery) saveOriginal() error {
	if r.original != "" {
		return nil
	}
	saved, err := os.MkdirTemp(filepath.Dir(r.dir), filepath.Base(r.dir)+time.Now().Format(".damaged-20060102-150405-"))
	if err != nil {
		return err
	}
	if err := os.CopyFS(saved, os.DirFS(r.dir)); err != nil {
		return errors.Join(err, os.RemoveAll(saved))
	}
	r.original = saved
	return nil
}

// readBlocks takes the entries straight from the stream's files, since JetStream
// drops all that follow a damaged one. It reports whether JetStream can be started
// on those files.
func (r *recovery) readBlocks() (sound bool, err error) {
	blocks, err := surveyBlocks(filepath.Join(r.dir, streamDir))
	if err != nil {
		return false, err
	}
	for _, e := range blocks.entries {
		if err := r.add(e); err != nil {
			return false, err
		}
	}
	// Beside a sound copy, an unreadable last record is a write that never finished.
	if blocks.damaged && r.original != "" {
		r.last, r.bothDamaged = max(r.last, blocks.last), true
	}
	return !blocks.damaged, nil
}

func (r *recovery) readStream(ctx context.Context) error {
	if sound, err := r.readBlocks(); !sound {
		return err
	}
	if err := r.connect(ctx, r.engine); err != nil || r.stream == nil {
		return err
	}
	state := r.stream.CachedInfo().State
	// On a full disk JetStream can count the one write that was in flight without having stored it. Beside a
	// sound copy, that too is a write that never finished.
	if r.streamLast = state.LastSeq; r.original != "" || state.LastSeq != r.last+1 {
		r.last = max(r.last, state.LastSeq)
	}
	for seq := state.FirstSeq; state.Msgs > 0 && seq <= state.LastSeq; seq++ {
		message, err := r.stream.GetMsg(ctx, seq)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			continue // a gap, which assemble deals with
		}
		if e := parseEntry(message.Data); e != nil && e.seq() == seq {
			r.inStream[seq] = true
			if err := r.add(e); err != nil {
				return err
			}
		}
	}
	return nil
}

// chain returns the unbroken run of entries after the newest checkpoint, and
// whether the stream has all of it.
func (r *recovery) chain(through uint64) (entries []entry, inStream bool) {
	inStream = true
	for seq := through + 1; ; seq++ {
		e := r.found[seq]
		if e == nil || len(entries) > 0 && e.previous() != entries[len(entries)-1].hash() {
			return entries, inStream
		}
		entries, inStream = append(entries, e), inStream && r.inStream[seq]
	}
}

func (r *recovery) assemble(ctx context.Context, repair bool) (*Content, error) {
	content := &Content{}
	var through uint64
	if r.marker != nil {
		through, content.Checkpoint = r.marker.checkpoint()
	}
	entries, inStream := r.chain(through)
	r.seq = through + uint64(len(entries))
	broken := r.seq < r.last
	if broken && (!repair || r.seq == 0) {
		return nil, r.refuse()
	}
	if len(entries) > 0 {
		r.hash = entries[len(entries)-1].hash()
	}
	content.Commits = commitsOf(entries)
	if broken && r.marker != nil && r.marker.seq() > r.seq {
		marker := newEntry(flagCheckpoint, r.seq+1, r.hash, r.marker.data())
		entries, r.seq, r.hash = append(entries, marker), marker.seq(), marker.hash()
	}
	whole := !broken && inStream && r.streamLast == r.seq && (r.stream != nil || r.fresh)
	if whole && r.original != "" && !repair {
		// Only the copy was torn, as after a power cut.
		if err := os.RemoveAll(r.original); err != nil {
			return nil, err
		}
	} else if !whole {
		if err := r.saveOriginal(); err != nil {
			return nil, err
		}
		content.Notice = fmt.Sprintf("the journal's stream was damaged, and has been rebuilt from its copy; the old files are in %s", r.original)
		if broken {
			content.Notice = fmt.Sprintf("the journal now ends before the damage, and its last %d entries are given up; the old files are in %s",
				r.last-through-uint64(len(entries)), r.original)
		} else if r.bothDamaged {
			content.Notice = fmt.Sprintf("both the journal's stream and its copy were damaged; it has been rebuilt without a gap, "+
				"but may lack its newest entries; the old files are in %s", r.original)
		}
	}
	return content, r.restore(ctx, through+1, entries, whole)
}

// restore makes both the copy and the stream hold the entries. The copy comes
// first, so that a crash meanwhile is mended at the next start.
func (r *recovery) restore(ctx context.Context, first uint64, entries []entry, whole bool) error {
	if err := r.keep(entries); err != nil {
		return err
	}
	if !whole {
		r.engine.Stop()
		if err := os.RemoveAll(filepath.Join(r.dir, streamDir)); err != nil {
			return err
		}
		if err := r.connect(ctx, r.engine); err != nil {
			return err
		}
	}
	if r.stream == nil {
		if err := r.create(ctx, first, entries); err != nil {
			return fmt.Errorf("creating the journal: %w", err)
		}
	}
	return os.RemoveAll(filepath.Join(r.dir, damageNote))
}

func (r *recovery) refuse() error {
	if err := r.saveOriginal(); err != nil {
		return err
	}
	detail := fmt.Sprintf("the journal in %s is damaged: entry %d of %d is unreadable in both the stream and its copy "+
		"(the files as found are in %s). Restore the server's directory from a backup, or ", r.dir, r.seq+1, r.last, r.original)
	if r.seq == 0 {
		detail += "move it aside to start a new grid: nothing before the damage is left to repair from"
	} else {
		detail += "run `sheaf server repair` to go on from the last whole entry"
	}
	return errors.Join(&DamageError{detail}, disk.WriteFile(filepath.Join(r.dir, damageNote), []byte(detail+"\n")))
}

// commitsOf joins entries into commits, and drops one that was never finished.
func commitsOf(entries []entry) (commits [][]byte) {
	var commit []byte
	for _, e := range entries {
		if e.has(flagCheckpoint | flagLease | flagCharter) {
			continue
		}
		if e.has(flagFirst) {
			commit = nil
		}
		if commit = append(commit, e.data()...); e.has(flagLast) {
			commits = append(commits, commit)
		}
	}
	return commits
}
