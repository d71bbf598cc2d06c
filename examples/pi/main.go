// Pi estimates π by throwing darts at a quarter circle: a farm with a reduction.
//
// Each block of darts has its own stream of random numbers, and the blocks are added up in
// order, so a seed gives the same digits on any number of workers.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"

	"sheaf/skeleton"
)

const darts = 1_000_000

type block struct{ Seed, Number uint64 }

var throw = skeleton.Define("throw", func(_ context.Context, b block) (float64, error) {
	random, hits := rand.New(rand.NewPCG(b.Seed, b.Number)), 0
	for range darts {
		// Integers, because processors differ in how they round x*x + y*y.
		if x, y := random.Uint64()>>33, random.Uint64()>>33; x*x+y*y < 1<<62 {
			hits++
		}
	}
	return 4 * float64(hits) / darts, nil
})

func main() {
	if err := skeleton.Run(context.Background(), estimate); err != nil {
		log.Fatal(err)
	}
}

func estimate(ctx context.Context) error {
	seed := flag.Uint64("seed", 1, "the seed of the random numbers")
	count := flag.Uint64("blocks", 100, "how many millions of darts to throw")
	flag.Parse()
	blocks := make([]block, max(*count, 1))
	for i := range blocks {
		blocks[i] = block{*seed, uint64(i)}
	}
	sum, err := skeleton.Reduce(throw, func(sum, pi float64) float64 { return sum + pi })(ctx, blocks)
	if err != nil {
		return err
	}
	fmt.Println(sum / float64(len(blocks)))
	return nil
}
