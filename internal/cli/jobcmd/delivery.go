package jobcmd

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"sheaf/client"
	"sheaf/internal/cli/kit"
	"sheaf/internal/wait"
)

// checkInto finds out before any work is done that outputs can be delivered.
func checkInto(into string, outputs bool) error {
	if !outputs && into != "" {
		return kit.Usage("--into needs --output")
	} else if !outputs {
		return nil
	}
	into = cmp.Or(into, ".")
	err := os.MkdirAll(into, 0o777)
	if err == nil {
		var probe string
		if probe, err = os.MkdirTemp(into, ".sheaf-fetch-"); err == nil {
			err = os.Remove(probe)
		}
	}
	if err != nil {
		return kit.Usage("outputs cannot be delivered to %s: %w; choose another --into", into, errors.Unwrap(err))
	}
	return nil
}

// checkWay finds out that an output's directory is one, or can be made. A delivery follows no link out of into.
func checkWay(into, dir string) error {
	root, err := os.OpenRoot(into)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	if info, err := root.Stat(dir); err == nil && !info.IsDir() || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return kit.Usage("outputs cannot be delivered to %s, which is no directory, or is behind a link that leads outside %s: "+
			"move it, or choose another --into", filepath.Join(into, dir), into)
	}
	return nil
}

// delivery fetches outputs as their tasks succeed. A nil one does nothing.
type delivery struct {
	into  string
	due   []string
	place *place
}

// place is what has been delivered to a directory, by any job of the run.
type place struct {
	sync.Mutex
	delivered map[string]bool
}

func (d *delivery) add(task *client.Task) {
	if d != nil && task.State == client.Succeeded {
		d.due = append(d.due, strconv.FormatInt(task.Index, 10))
	}
}

// fetch delivers what is due, and outlasts the server's absence as a watch does.
func (d *delivery) fetch(ctx context.Context, c *client.Client, job int64) error {
	const perRequest = 2000
	if d == nil || len(d.due) == 0 {
		return nil
	}
	d.place.Lock()
	defer d.place.Unlock()
	if d.place.delivered == nil {
		d.place.delivered = map[string]bool{}
	}
	for tasks := range slices.Chunk(d.due, perRequest) {
		for {
			_, err := c.Fetch(ctx, job, client.FetchOptions{Tasks: strings.Join(tasks, ","), Into: d.into, Delivered: d.place.delivered})
			if err == nil {
				break
			} else if !isOutage(err) {
				return err
			}
			wait.For(ctx, time.Second/2)
		}
	}
	d.due = nil
	return nil
}

// isOutage reports whether the server is away, or answers nobody until its disk has space again.
func isOutage(err error) bool {
	refusal, _ := errors.AsType[*client.Error](err)
	return errors.Is(err, client.ErrUnreachable) || refusal != nil && refusal.Code == client.CodeDiskFull
}

// checkDeliveries decides whose outputs run delivers, and finds out that it can: those that no other job
// takes, and those of a job with an into of its own.
func (p *plan) checkDeliveries() error {
	taken := map[string]bool{}
	for _, d := range p.drafts {
		for _, after := range d.spec.After {
			taken[after.Name] = taken[after.Name] || after.Outputs && after.Name != ""
		}
	}
	checked, owners := map[string]bool{}, map[string]*draft{}
	for _, d := range p.drafts {
		asked, into := !p.workflow || d.from.Gives("into"), filepath.Clean(d.show.into)
		d.deliver = len(d.spec.Outputs) > 0 && (asked || !taken[d.spec.Name])
		if d.deliver && !checked[into] || !d.deliver && asked {
			if err := checkInto(d.show.into, d.deliver); err != nil {
				return p.fail(d, []string{"into"}, err)
			}
			checked[into] = checked[into] || d.deliver
		}
		for _, output := range d.spec.Outputs {
			path := filepath.Join(into, string(output))
			if fixed, _, varies := strings.Cut(string(output), "{"); d.deliver && (varies || len(d.sources) == 0) && filepath.IsLocal(fixed+"_") {
				if err := checkWay(into, filepath.Dir(fixed+"_")); err != nil {
					return p.fail(d, []string{"output"}, err)
				}
			}
			if other := owners[path]; d.deliver && other != nil && other != d && reflect.DeepEqual(other.sources, d.sources) {
				return p.fail(d, []string{"output"}, kit.Usage("%s delivers %s too: give one of them another output, or an into of its own", other.from, path))
			} else if d.deliver {
				owners[path] = d
			}
		}
	}
	if d := p.drafts[0]; len(owners) == 0 && d.show.into != "" {
		return p.fail(d, []string{"into"}, kit.Usage("--into has nothing to deliver: that takes an output which no other job uses, or an into under the job"))
	}
	return nil
}
