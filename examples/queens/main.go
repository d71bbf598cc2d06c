// Queens counts the ways to put n queens on a chessboard so that none attacks another, by
// divide and conquer. For 12 there are 14,200.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"

	"sheaf/skeleton"
)

// splitRows is how many rows are filled before a board is worth a call.
const splitRows = 2

// board has queens in its first Rows rows. The masks hold the squares of the next row that
// they attack, straight down and along each diagonal.
type board struct {
	Size, Rows        int
	Down, Left, Right uint64
}

// moves yields the boards with one more queen.
func (b board) moves(yield func(board) bool) {
	for free := (1<<b.Size - 1) &^ (b.Down | b.Left | b.Right); free != 0; free &= free - 1 {
		queen := free & -free
		if !yield(board{b.Size, b.Rows + 1, b.Down | queen, (b.Left | queen) << 1, (b.Right | queen) >> 1}) {
			return
		}
	}
}

func (b board) solutions() (n int) {
	if b.Rows == b.Size {
		return 1
	}
	for next := range b.moves {
		n += next.solutions()
	}
	return n
}

func divide(_ context.Context, b board) (parts []board, _ error) {
	if b.Rows < splitRows {
		for next := range b.moves {
			parts = append(parts, next)
		}
	}
	return parts, nil
}

var count = skeleton.Define("count", func(_ context.Context, b board) (int, error) { return b.solutions(), nil })

func add(_ context.Context, counts []int) (sum int, _ error) {
	for _, n := range counts {
		sum += n
	}
	return sum, nil
}

func main() {
	if err := skeleton.Run(context.Background(), solve); err != nil {
		log.Fatal(err)
	}
}

func solve(ctx context.Context) error {
	size := flag.Int("n", 12, "the size of the board")
	if flag.Parse(); *size < 1 || *size > 32 {
		return fmt.Errorf("-n is %d, and must be from 1 to 32", *size)
	}
	n, err := skeleton.DivideAndConquer(divide, count, add)(ctx, board{Size: *size})
	if err != nil {
		return err
	}
	fmt.Println(n)
	return nil
}
