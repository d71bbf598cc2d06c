package rest

import (
	"bufio"
	"context"
	"errors"
	"io"
	"iter"
)

// Lines makes a request whose answer is a JSON value on each line, which decode reads.
func Lines[T any](ctx context.Context, c *Client, r Request, decode func([]byte, any) error) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var zero T
		body, err := c.Open(ctx, r)
		if err != nil {
			yield(zero, err)
			return
		}
		defer body.Close()
		for in := bufio.NewReaderSize(body, 64<<10); ; {
			var value T
			line, err := in.ReadBytes('\n')
			if errors.Is(err, io.EOF) && len(line) == 0 {
				return
			} else if err == nil {
				err = decode(line, &value)
			}
			if !yield(value, err) || err != nil {
				return
			}
		}
	}
}

// Collect gathers all of a list, or none of it.
func Collect[T any](values iter.Seq2[T, error]) ([]T, error) {
	var all []T
	for value, err := range values {
		if err != nil {
			return nil, err
		}
		all = append(all, value)
	}
	return all, nil
}

// Behind gives the connection of a client of package client, which sets it. Package clientx has no other way there.
var Behind func(client any) *Client
