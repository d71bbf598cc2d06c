package peer

import (
	"reflect"
	"testing"
)

// FuzzTicket demands that no text passes for another ticket than the one that was signed.
func FuzzTicket(f *testing.F) {
	secret, signed := []byte("secret"), Ticket{Blob: "blob", Pieces: []int{1, 2}, Until: TicketLife}
	f.Add(signed.Sign(secret))
	f.Add(Ticket{Blob: "other"}.Sign([]byte("guess")))
	f.Fuzz(func(t *testing.T, text string) {
		if got, ok := verify(text, secret); ok != reflect.DeepEqual(got, signed) || !ok && text == signed.Sign(secret) {
			t.Fatalf("%q gives %+v, %t", text, got, ok)
		}
	})
}
