package client

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"sheaf/internal/probe"
	"sheaf/internal/rest"
	"sheaf/internal/squeeze"
	"sheaf/internal/wait"
	"sheaf/internal/wire"
)

const (
	// settleTime is how long Submit keeps asking about a submission whose fate is
	// unknown.
	settleTime = time.Minute
	retryPause = 250 * time.Millisecond
)

// Submit submits a job, and returns once it is on the server's disk. If the
// connection breaks meanwhile it asks again, and no second job comes of that.
// When ctx ends, a request that is already out is still waited for.
//
// If workers on other machines might share the job's directory, Submit finds out:
// it puts an empty file there for a moment, and has them look for it.
func (c *Client) Submit(ctx context.Context, spec JobSpec) (job *Job, err error) {
	err = c.complete(ctx, spec, func(spec JobSpec) error {
		job, err = settle[Job](ctx, c, rest.Request{Method: http.MethodPost, Path: "/v1/jobs", JSON: c.signed(spec)})
		return err
	})
	if err != nil {
		return nil, err
	}
	c.share(ctx, job)
	return job, nil
}

// complete gives use a specification as the server takes it: with its directory, or with its inputs uploaded.
func (c *Client) complete(ctx context.Context, spec JobSpec, use func(JobSpec) error) error {
	if spec.Sandboxed() {
		return c.sendInputs(ctx, spec, use)
	}
	if spec.Host == "" {
		dir, err := filepath.Abs(string(spec.Dir))
		if err != nil {
			return fmt.Errorf("finding the working directory: %w", err)
		}
		spec.Dir, spec.Host = Text(dir), probe.Host()
	}
	return use(spec)
}

// settle makes a submission, and asks again until it knows what came of it.
func settle[T any](ctx context.Context, c *Client, request rest.Request) (*T, error) {
	// Once the request is out, only its answer tells the caller which job is theirs.
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	request.IdempotencyKey = rand.Text()
	answer, err := rest.Call[T](context.WithoutCancel(ctx), c.api, request)
	if lost, ok := errors.AsType[*rest.ConnectionError](err); errors.Is(err, ErrUnreachable) && (!ok || lost.Made) {
		for deadline := time.Now().Add(settleTime); errors.Is(err, ErrUnreachable) && time.Now().Before(deadline); {
			pause(ctx)
			answer, err = rest.Call[T](ctx, c.api, request)
		}
		if errors.Is(err, ErrUnreachable) {
			err = fmt.Errorf("%w; the job may have been accepted, so look at `sheaf status` before submitting it again", err)
		}
	}
	return answer, err
}

// share finds the workers that see a new job's directory.
func (c *Client) share(ctx context.Context, job *Job) {
	if proved := c.prove(ctx, job, map[string]bool{}); proved != nil {
		job.Obstacle, job.Unshared = proved.Obstacle, proved.Unshared
	}
}

func pause(ctx context.Context) { wait.For(ctx, retryPause) }

// prove has a job's unshared workers look for a new file in its directory, unless
// all have been asked before. It returns the job's status afterwards, or nil if
// nothing was proved, in which case the job simply goes on without them.
func (c *Client) prove(ctx context.Context, job *Job, asked map[string]bool) *Job {
	if !slices.ContainsFunc(job.Unshared, func(name string) bool { return !asked[name] }) || job.Host != probe.Host() {
		return nil
	}
	for _, name := range job.Unshared {
		asked[name] = true
	}
	name := wire.ProofPrefix + rand.Text()
	path := filepath.Join(string(job.Dir), name)
	if os.WriteFile(path, nil, 0o600) != nil {
		return nil
	}
	defer os.Remove(path)
	proved, err := rest.Call[Job](ctx, c.api, rest.Request{
		Method: http.MethodPost, Path: jobPath(job.ID, "/proof"), JSON: map[string]string{"file": name},
	})
	if err != nil {
		return nil
	}
	return proved
}

// UploadList stores rows of values, all of one width, and returns the name to put
// in [Source.List]. It suits any number of rows, and any number of jobs.
func (c *Client) UploadList(ctx context.Context, rows iter.Seq[[]string]) (string, error) {
	return uploadLines(ctx, c, "/v1/lists", func(yield func([]Text) bool) {
		rows(func(row []string) bool { return yield(Texts(row...)) })
	})
}

// uploadLines sends a JSON value on each line, and returns the list that they make.
func uploadLines[T any](ctx context.Context, c *Client, path string, rows iter.Seq[T]) (string, error) {
	return uploadWritten(ctx, c, path, func(out *bufio.Writer) {
		lines := json.NewEncoder(out)
		for row := range rows {
			if lines.Encode(row) != nil {
				break
			}
		}
	})
}

// uploadWritten is uploadLines for lines that a function writes. The writer keeps any error.
func uploadWritten(ctx context.Context, c *Client, path string, write func(*bufio.Writer)) (string, error) {
	body, pipe := io.Pipe()
	request := rest.Request{Method: http.MethodPost, Path: path, Body: body}
	if c.api.Remote() {
		request.Encoding = squeeze.Encoding
	}
	written := make(chan struct{})
	go func() {
		defer close(written)
		var to io.WriteCloser = pipe
		if request.Encoding != "" {
			to = squeeze.NewWriter(pipe)
		}
		out := bufio.NewWriterSize(to, 64<<10)
		write(out)
		err := out.Flush()
		if err == nil {
			err = to.Close()
		}
		pipe.CloseWithError(err)
	}()
	answer, err := rest.Call[struct{ List string }](ctx, c.api, request)
	_ = body.Close()
	<-written
	if err != nil {
		return "", err
	}
	return answer.List, nil
}
