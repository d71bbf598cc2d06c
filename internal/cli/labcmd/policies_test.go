package labcmd

import (
	"strings"
	"testing"

	"sheaf/internal/cli/kit"
	"sheaf/internal/cli/kit/kittest"
)

func TestRulesAreWrappedAndNotCut(t *testing.T) {
	at := func(room int) string {
		return kittest.Printed(t, func(k *kit.App) { (&app{k}).printPolicies(k.ListPolicies(), room) })
	}
	words := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	for _, room := range []int{50, 80, 120} {
		kittest.Fits(t, at(room), room)
		kittest.Same(t, words(at(room)), words(at(0)))
	}
}
