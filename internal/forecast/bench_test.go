package forecast

import (
	"strconv"
	"testing"
)

func BenchmarkPredict(b *testing.B) {
	for _, machines := range []int{30, 2000} {
		h := made(office, machines)
		b.Run(strconv.Itoa(machines), func(b *testing.B) {
			for b.Loop() {
				Predict(h)
			}
		})
	}
}

func BenchmarkStay(b *testing.B) {
	h := made(mixed, 100)
	f := Predict(h)
	for i := 0; b.Loop(); i++ {
		f.Stay(i%100, h.Now-float64(i%50)*600, h.Now, h.Now+2*hour)
	}
}

func BenchmarkPool(b *testing.B) {
	h := made(mixed, 100)
	f := Predict(h)
	for i := 0; b.Loop(); i++ {
		f.Pool(h.Now + float64(i%100)*1000)
	}
}
