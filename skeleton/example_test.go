package skeleton_test

import (
	"context"
	"fmt"
	"log"
	"slices"

	"sheaf/skeleton"
)

var square = skeleton.Define("square", func(_ context.Context, n int) (int, error) { return n * n, nil })

func Example() {
	// At package level:
	//
	//	var square = skeleton.Define("square", func(_ context.Context, n int) (int, error) { return n * n, nil })
	err := skeleton.Run(context.Background(), func(ctx context.Context) error {
		squares, err := skeleton.Farm(square)(ctx, []int{1, 2, 3, 4})
		fmt.Println(squares)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [1 4 9 16]
}

func ExampleReduce() {
	sumOfSquares := skeleton.Reduce(square, func(sum, n int) int { return sum + n })
	fmt.Println(skeleton.Farm(sumOfSquares)(context.Background(), [][]int{{3, 4}, {5, 12}}))
	// Output: [25 169] <nil>
}

func ExamplePipeline() {
	naturals := func(yield func(int, error) bool) {
		for n := 1; yield(n, nil); {
			n++
		}
	}
	runningTotal := skeleton.Scan(func(_ context.Context, total *int, n int) (int, error) {
		*total += n
		return *total, nil
	})
	for total, err := range skeleton.Pipeline(skeleton.Stream(square, 8), runningTotal)(context.Background(), naturals) {
		if err != nil || total > 30 {
			break
		}
		fmt.Println(total)
	}
	// Output:
	// 1
	// 5
	// 14
	// 30
}

var sortPart = skeleton.Define("sort", func(_ context.Context, part []int) ([]int, error) {
	slices.Sort(part)
	return part, nil
})

func ExampleDivideAndConquer() {
	partition := func(_ context.Context, all []int) ([][]int, error) {
		if len(all) <= 3 {
			return nil, nil
		}
		low := slices.DeleteFunc(slices.Clone(all[1:]), func(n int) bool { return n >= all[0] })
		high := slices.DeleteFunc(slices.Clone(all[1:]), func(n int) bool { return n < all[0] })
		return [][]int{low, all[:1], high}, nil
	}
	join := func(_ context.Context, parts [][]int) ([]int, error) { return slices.Concat(parts...), nil }
	quicksort := skeleton.DivideAndConquer(partition, sortPart, join)
	fmt.Println(quicksort(context.Background(), []int{5, 3, 8, 1, 9, 2, 7, 4, 6}))
	// Output: [1 2 3 4 5 6 7 8 9] <nil>
}

var sumAndDifference = skeleton.Define("hadamard", func(_ context.Context, p skeleton.Pair[int]) ([2]int, error) {
	return [2]int{p.Low + p.High, p.Low - p.High}, nil
})

// The Walsh-Hadamard transform.
func ExampleButterfly() {
	fmt.Println(skeleton.Butterfly(sumAndDifference)(context.Background(), []int{1, 0, 1, 0, 0, 1, 1, 0}))
	// Output: [4 2 0 -2 0 2 0 2] <nil>
}
