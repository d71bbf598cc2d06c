// Fft computes a Fourier transform with a butterfly, and checks it against the definition.
//
// The signal is dealt into blocks, and a farm transforms each. The butterfly then merges the
// transforms in pairs, as Cooley and Tukey's algorithm does, a block at a time.
package main

import (
	"context"
	"fmt"
	"log"
	"math"
	"math/bits"
	"math/cmplx"
	"math/rand/v2"
	"slices"

	"sheaf/skeleton"
)

const (
	rounds = 3
	blocks = 1 << rounds
	points = 1024
)

type block = []complex128

// root is the kth power of the nth root of unity.
func root(k, n int) complex128 { return cmplx.Rect(1, -2*math.Pi*float64(k%n)/float64(n)) }

// dft is the transform by its definition.
func dft(signal block) block {
	spectrum := make(block, len(signal))
	for k := range spectrum {
		for t, x := range signal {
			spectrum[k] += x * root(k*t, len(signal))
		}
	}
	return spectrum
}

var transform = skeleton.Define("transform", func(_ context.Context, b block) (block, error) { return dft(b), nil })

// merge takes matching blocks from the transforms of a signal's even and odd samples.
var merge = skeleton.Define("merge", func(_ context.Context, p skeleton.Pair[block]) ([2]block, error) {
	size := len(p.Low)
	for i, even := range p.Low {
		odd := p.High[i] * root(p.Index%p.Distance*size+i, 2*p.Distance*size)
		p.Low[i], p.High[i] = even+odd, even-odd
	}
	return [2]block{p.Low, p.High}, nil
})

func fft(ctx context.Context, signal block) (block, error) {
	dealt := make([]block, blocks)
	for t, x := range signal {
		to := bits.Reverse(uint(t)) >> (bits.UintSize - rounds)
		dealt[to] = append(dealt[to], x)
	}
	parts, err := skeleton.Farm(transform)(ctx, dealt)
	if err != nil {
		return nil, err
	}
	parts, err = skeleton.Butterfly(merge)(ctx, parts)
	return slices.Concat(parts...), err
}

func main() {
	if err := skeleton.Run(context.Background(), check); err != nil {
		log.Fatal(err)
	}
}

func check(ctx context.Context) error {
	signal := make(block, points)
	for t := range signal {
		signal[t] = complex(rand.NormFloat64(), rand.NormFloat64())
	}
	spectrum, err := fft(ctx, signal)
	if err != nil {
		return err
	}
	for k, want := range dft(signal) {
		if near := cmplx.Abs(spectrum[k]-want) < 1e-9; !near {
			return fmt.Errorf("frequency %d is %v, and should be %v", k, spectrum[k], want)
		}
	}
	fmt.Printf("all %d frequencies are within 1e-9 of the plain transform\n", points)
	return nil
}
