//go:build unix

package client_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"slices"
	"testing"

	"sheaf/client"
	"sheaf/internal/private"
	"sheaf/internal/proc"
)

// grid stands for what client.Open("") returns to a user who has logged in.
var grid *client.Client

func TestMain(m *testing.M) {
	proc.KeepIfAsked()
	g, err := private.Start(context.Background(), private.Config{Slots: 2, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		log.Fatal(err)
	}
	grid = g.Client
	m.Run()
	if err := g.Close(); err != nil {
		log.Fatal(err)
	}
}

func ExampleClient_Submit() {
	ctx := context.Background()
	job, err := grid.Submit(ctx, client.JobSpec{
		Command: client.Texts("expr", "{}", "*", "{}"),
		Sources: []client.Source{{Range: "1-3"}},
	})
	if err != nil {
		log.Fatal(err)
	}
	if job, err = grid.Wait(ctx, job.ID); err != nil {
		log.Fatal(err)
	}
	fmt.Println(job.State)
	logs, err := grid.Logs(ctx, job.ID, client.LogsOptions{})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = logs.Close() }()
	_, _ = io.Copy(os.Stdout, logs)
	// Output:
	// succeeded
	// 1
	// 4
	// 9
}

func ExampleClient_Watch() {
	ctx := context.Background()
	list, err := grid.UploadList(ctx, slices.Values([][]string{{"Ada", "0"}, {"O'Neil", "3"}}))
	if err != nil {
		log.Fatal(err)
	}
	job, err := grid.Submit(ctx, client.JobSpec{
		Command: client.Texts("echo Hello, {name}; exit {status}"),
		Shell:   true,
		Sources: []client.Source{{Names: client.Texts("name", "status"), List: list}},
	})
	if err != nil {
		log.Fatal(err)
	}
	for event, err := range grid.Watch(ctx, job.ID, client.WatchOptions{Output: client.WholeOutput, Ordered: true}) {
		switch {
		case err != nil:
			log.Fatal(err)
		case event.Output != nil:
			fmt.Printf("%s", event.Output.Data)
		case event.Task != nil:
			fmt.Println("task", event.Task.Index, event.Task.State)
		}
	}
	// Output:
	// Hello, Ada
	// task 1 succeeded
	// Hello, O'Neil
	// task 2 failed
}
