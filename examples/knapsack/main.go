// Knapsack solves a 0/1 knapsack problem in a pipeline.
//
// The usual table has a row for each item and a column for each capacity, and a cell needs
// only the row above, up to its own column. So each stage takes some of the rows, and blocks
// of columns flow through: while one stage works on a block, the one before has the next.
package main

import (
	"context"
	"fmt"
	"log"
	"slices"

	"sheaf/skeleton"
)

const (
	capacity      = 128
	blockWidth    = 16
	itemsPerStage = 8
)

type item struct{ Value, Weight int }

var items = slices.Repeat([]item{{40, 2}, {30, 5}, {50, 10}, {10, 5}}, 8)

// tile is a block of columns on its way through a stage's rows.
type tile struct {
	Items []item
	// Best is the best value for each capacity in the block, with the items so far.
	Best []int
	// Left has, for each item, the cells above its row that lie just left of the block: as
	// many as it weighs.
	Left [][]int
}

var fill = skeleton.Define("fill", func(_ context.Context, t tile) (tile, error) {
	for i, item := range t.Items {
		above := slices.Concat(t.Left[i], t.Best)
		for column := range t.Best {
			if without := len(t.Left[i]) + column - item.Weight; without >= 0 {
				t.Best[column] = max(t.Best[column], above[without]+item.Value)
			}
		}
		t.Left[i] = above[max(0, len(above)-item.Weight):]
	}
	return t, nil
})

// stage adds some items to each block, and carries Left from one block to the next.
func stage(items []item) skeleton.Stage[[]int, []int] {
	return skeleton.Scan(func(ctx context.Context, left *[][]int, best []int) ([]int, error) {
		if *left == nil {
			*left = make([][]int, len(items))
		}
		t, err := fill(ctx, tile{items, best, *left})
		*left = t.Left
		return t.Best, err
	})
}

func main() {
	if err := skeleton.Run(context.Background(), solve); err != nil {
		log.Fatal(err)
	}
}

func solve(ctx context.Context) error {
	line := stage(items[:itemsPerStage])
	for some := range slices.Chunk(items[itemsPerStage:], itemsPerStage) {
		line = skeleton.Pipeline(line, stage(some))
	}
	empty := slices.Collect(slices.Chunk(make([]int, capacity+1), blockWidth))
	blocks, err := skeleton.Collect(line)(ctx, empty)
	if err != nil {
		return err
	}
	fmt.Println(slices.Concat(blocks...)[capacity])
	return nil
}
