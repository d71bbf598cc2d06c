package core

import (
	"cmp"
	"maps"
	"math/bits"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"sheaf/internal/spec"
)

// Inputs is what placement knows of a job's input files. A shell fills it in before [Config.Prepare].
type Inputs struct {
	common []parcel
	// own has each task's parcels, from its place in starts to the next task's.
	own    []parcel
	starts []uint32
	// users has the tasks whose own inputs include some content.
	users map[spec.Key][]uint32
	// ownBytes is the sum of own.
	ownBytes int64
	// grades groups the tasks by the size of their own inputs, the largest first. Until
	// they are sorted, byStep has them.
	grades []*grade
	byStep map[int64]*grade
}

// parcel stands for so many bytes of notable content: its own, and those of any that were left out.
type parcel struct {
	key   spec.Key
	bytes int64
}

// grade is the tasks whose own inputs are of about one size, and at most top.
type grade struct {
	top   int64
	tasks roaring.Bitmap
}

const (
	// Whether a worker has a job's inputs is judged by at most so many parcels.
	commonParcels, ownParcels = 256, 8
	// The sizes in a grade agree in their first gradeBits, so they differ by 3% at most.
	gradeBits = 6
)

// abridge turns the notable ones among some contents into at most so many parcels, of about equal size.
func abridge(contents []spec.Content, most int64) (parcels []parcel) {
	contents = slices.DeleteFunc(slices.Clone(contents), func(c spec.Content) bool { return c.Size < spec.Notable })
	var step, behind int64
	if int64(len(contents)) > most {
		for _, c := range contents {
			step += c.Size/most + 1
		}
	}
	for i, c := range contents {
		if behind += c.Size; behind >= step || i == len(contents)-1 {
			parcels, behind = append(parcels, parcel{c.Key(), behind}), 0
		}
	}
	return parcels
}

// SetCommon gives what every task gets.
func (in *Inputs) SetCommon(contents []spec.Content) { in.common = abridge(contents, commonParcels) }

// AddTask gives what only the next task gets, and its [spec.OwnSize]. It is called for every task or for none.
func (in *Inputs) AddTask(contents []spec.Content, size int64) {
	if in.starts == nil {
		in.starts, in.users, in.byStep = []uint32{0}, map[spec.Key][]uint32{}, map[int64]*grade{}
	}
	task := uint32(len(in.starts) - 1)
	for _, p := range abridge(contents, ownParcels) {
		in.own, in.users[p.key], in.ownBytes = append(in.own, p), append(in.users[p.key], task), in.ownBytes+p.bytes
	}
	in.starts = append(in.starts, uint32(len(in.own)))
	shift := max(bits.Len64(uint64(size))-gradeBits, 0)
	step := size >> shift << shift
	if in.byStep[step] == nil {
		in.byStep[step] = &grade{}
	}
	g := in.byStep[step]
	g.top = max(g.top, size)
	g.tasks.Add(task)
}

func (in *Inputs) finish() {
	in.grades = slices.SortedFunc(maps.Values(in.byStep), func(a, b *grade) int { return cmp.Compare(b.top, a.top) })
	if in.byStep = nil; len(in.own) == 0 {
		in.starts = nil
	}
}

func (in *Inputs) ownOf(task uint32) []parcel {
	if in.starts == nil {
		return nil
	}
	return in.own[in.starts[task]:in.starts[task+1]]
}

// shares reports whether other tasks need any of a task's own inputs.
func (in *Inputs) shares(task uint32) bool {
	return slices.ContainsFunc(in.ownOf(task), func(p parcel) bool { return len(in.users[p.key]) > 1 })
}

// meanOwn is the bytes of notable content that a task has of its own, on average.
func (in *Inputs) meanOwn() float64 { return float64(in.ownBytes) / float64(max(len(in.starts)-1, 1)) }

// notable reports whether it matters where the job's tasks run.
func (in *Inputs) notable() bool { return len(in.common)+len(in.own) > 0 }
