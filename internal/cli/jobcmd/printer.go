package jobcmd

import (
	"bytes"
	"errors"
	"io"
	"strconv"

	"sheaf/client"
	"sheaf/internal/console"
)

// maxLine is how much of an unfinished line is held back.
const maxLine = 1 << 20

// printer shows what a job's tasks have written.
type printer interface {
	output(*client.Output) error
	// end follows all the output of an attempt.
	end(job int64, task *client.Task) error
}

// textPrinter writes tasks' output to the console, byte for byte unless lines are
// tagged.
type textPrinter struct {
	to [2]io.Writer
	// tag starts each line with the task's item. With lines, only whole lines are
	// written, so that tasks that run at the same time do not mix within one.
	tag, lines bool
	open       map[lineKey]*openLine
}

type lineKey struct {
	index  int64
	stream int
}

// openLine is the line that a stream of a task is in the middle of.
type openLine struct {
	tag   []byte
	held  []byte
	begun bool // its start has been written
}

func newTextPrinter(c *console.Console, tag, lines bool) *textPrinter {
	return &textPrinter{[2]io.Writer{c.Writer(console.Stdout), c.Writer(console.Stderr)}, tag, lines, map[lineKey]*openLine{}}
}

func (p *textPrinter) output(o *client.Output) error {
	key := lineKey{o.Index, streamOf(o)}
	to := p.to[key.stream]
	if !p.tag && !p.lines {
		_, err := to.Write(o.Data)
		return err
	}
	line := p.open[key]
	if line == nil {
		line = &openLine{}
		if p.tag && o.Item != "" {
			line.tag = []byte(console.Inert(string(o.Item)) + "\t")
		} else if p.tag {
			line.tag = []byte(strconv.FormatInt(o.Index, 10) + "\t")
		}
		p.open[key] = line
	}
	for piece := range bytes.Lines(o.Data) {
		line.held = append(line.held, piece...)
		if piece[len(piece)-1] == '\n' || len(line.held) > maxLine {
			if err := line.write(to); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *openLine) write(to io.Writer) (err error) {
	if !l.begun {
		_, err = to.Write(l.tag)
	}
	if err == nil {
		_, err = to.Write(l.held)
	}
	l.begun, l.held = l.held[len(l.held)-1] != '\n', l.held[:0]
	return err
}

// end writes what a task left unfinished. A tagged line gets its line feed.
func (p *textPrinter) end(_ int64, task *client.Task) (err error) {
	for stream, to := range p.to {
		line := p.open[lineKey{task.Index, stream}]
		if line == nil {
			continue
		}
		delete(p.open, lineKey{task.Index, stream})
		if p.tag && (line.begun || len(line.held) > 0) {
			line.held = append(line.held, '\n')
		}
		if len(line.held) > 0 {
			err = errors.Join(err, line.write(to))
		}
	}
	return err
}

// streamOf is the console's stream for a piece of output.
func streamOf(o *client.Output) int {
	if o.Stream == client.Stderr {
		return console.Stderr
	}
	return console.Stdout
}
