package journal

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
)

// files lists the files at or under a path that are not empty.
func files(t *testing.T, root string) (paths []string) {
	t.Helper()
	check(t, filepath.WalkDir(root, func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		info, err := d.Info()
		if err == nil && info.Size() > 0 {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

func edit(t *testing.T, path string, change func([]byte) []byte) {
	t.Helper()
	raw, err := os.ReadFile(path)
	check(t, err)
	check(t, os.WriteFile(path, change(raw), 0o600))
}

// harm damages a file, and reports whether the harm reaches the last entry.
func harm(t *testing.T, random *rand.Rand, path string) (tail bool) {
	t.Helper()
	const lastEntry = 200 // bytes, at the most
	edit(t, path, func(raw []byte) []byte {
		at, how := random.IntN(len(raw)), []string{"cut", "zero", "flip"}[random.IntN(3)]
		t.Logf("%s %s at %d of %d", how, filepath.Base(path), at, len(raw))
		end := at + 1
		switch how {
		case "cut":
			tail = true
			return raw[:at]
		case "zero":
			end = min(len(raw), end+random.IntN(512))
			clear(raw[at:end])
		default:
			raw[at] ^= 1 << random.IntN(8)
		}
		tail = end > len(raw)-lastEntry
		return raw
	})
	return tail
}

func TestDamageCampaign(t *testing.T) {
	rounds := 18
	if os.Getenv("SHEAF_LONG") != "" {
		rounds = 300
	}
	for seed := range rounds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { damageRound(t, seed) })
	}
}

func TestWrongSequenceNumberInABlockIsMended(t *testing.T) {
	commits := numbered(5)
	dir := written(t, appendAll(t, commits...))
	blocks, _ := filepath.Glob(filepath.Join(dir, streamDir, blockPattern))
	edit(t, blocks[0], func(raw []byte) []byte {
		raw[binary.LittleEndian.Uint32(raw)&lengthMask+9] ^= 1 // high in the second record's number
		return raw
	})
	content, err := visit(t, dir, false, nil)
	check(t, err)
	if content.Notice == "" {
		t.Error("there is no notice")
	}
	expect(t, dir, "", commits)
}

func TestEntriesBehindABadChecksumAreSaved(t *testing.T) {
	commits := numbered(5)
	dir := written(t, appendAll(t, commits...))
	blocks, _ := filepath.Glob(filepath.Join(dir, streamDir, blockPattern))
	edit(t, blocks[0], func(raw []byte) []byte {
		raw[binary.LittleEndian.Uint32(raw)&lengthMask-1] ^= 1
		return raw
	})
	check(t, os.Remove(filepath.Join(dir, copyFile)))
	_, err := visit(t, dir, false, nil)
	check(t, err)
	expect(t, dir, "", commits)
}

func damageRound(t *testing.T, seed int) {
	random, commits, checkpoint := rand.New(rand.NewPCG(uint64(seed), 0)), numbered(20), ""
	dir := written(t, func(j *Journal) {
		if random.IntN(2) == 0 {
			checkpoint = "checkpoint"
			appendAll(t, numbered(4)...)(j)
			check(t, j.Checkpoint(t.Context(), checkpoint, j.Seq()))
		}
		appendAll(t, commits...)(j)
	})
	inStream, inCopy, tailGone := seed%3 != 0, seed%3 != 1, false
	if inStream {
		// The messages are the likeliest victim, and the files about them come next.
		paths := files(t, filepath.Join(dir, streamDir))
		blocks, _ := filepath.Glob(filepath.Join(dir, streamDir, blockPattern))
		harm(t, random, blocks[random.IntN(len(blocks))])
		if other := paths[random.IntN(len(paths))]; random.IntN(2) == 0 && filepath.Ext(other) != ".blk" {
			harm(t, random, other)
		}
	}
	if inCopy {
		tailGone = harm(t, random, filepath.Join(dir, copyFile))
	}

	content, err := visit(t, dir, false, nil)
	mayLose := inStream && inCopy && tailGone
	if _, refused := errors.AsType[*DamageError](err); refused && inStream && inCopy {
		if saved, _ := filepath.Glob(dir + ".damaged-*"); len(saved) == 0 {
			t.Error("the files as found were not kept")
		}
		mayLose = true
		content, err = visit(t, dir, true, nil)
		if _, nothingLeft := errors.AsType[*DamageError](err); nothingLeft {
			return
		}
	}
	check(t, err)
	if mayLose && content.Checkpoint == "" {
		checkpoint = "" // it was in the tail that is gone
	}
	kept := len(content.Commits)
	if kept > len(commits) || !same(content.Commits, commits[:kept]) || kept < len(commits) && !mayLose {
		t.Fatalf("got %d of %d commits, with the notice %q", kept, len(commits), content.Notice)
	}
	after := []byte("after")
	_, err = visit(t, dir, false, appendAll(t, after))
	check(t, err)
	expect(t, dir, checkpoint, append(commits[:kept:kept], after))
}

// On a full disk JetStream can count a message in its index that it has failed to write.
func TestFailedWriteThatJetStreamCountedIsNoDamage(t *testing.T) {
	for name, left := range map[string]int{"nothing": 0, "a part": 2 * emptyRecord} {
		t.Run(name, func(t *testing.T) {
			commits := numbered(5)
			dir := written(t, appendAll(t, commits...))
			blocks, _ := filepath.Glob(filepath.Join(dir, streamDir, blockPattern))
			before, err := os.ReadFile(blocks[0])
			check(t, err)
			_, err = visit(t, dir, false, func(j *Journal) {
				check(t, j.publish(t.Context(), newEntry(flagFirst|flagLast, j.seq+1, j.hash, []byte("never acknowledged"))))
			})
			check(t, err)
			edit(t, blocks[0], func(raw []byte) []byte { return raw[:len(before)+left] })

			after := []byte("after")
			_, err = visit(t, dir, false, appendAll(t, after))
			check(t, err)
			expect(t, dir, "", append(commits, after))
		})
	}
}
