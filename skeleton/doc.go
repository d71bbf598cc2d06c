// Package skeleton runs Go functions in parallel: on this machine's cores with no
// set-up, or on a Sheaf grid when the user is logged in to one.
//
// [Define] names a function that is worth a slot. [Farm], [Reduce], [DivideAndConquer]
// and [Butterfly] make larger functions out of smaller ones, and [Stream], [Scan] and
// [Pipeline] do the same for streams. [Run] chooses where the calls go.
//
// Only defined functions take a slot. Everything else runs in the program that called
// Run, so skeletons nest to any depth, even on one slot. In every skeleton, the first
// error cancels the calls in flight and is returned.
//
// On a grid, the program sends its own executable to the workers, where it stays alive
// to serve many calls. There it runs only as far as Run, with no arguments and in an
// empty directory. So a defined function should depend on nothing but its argument and
// what package initialisation sets up.
//
// Arguments and results are copied with [encoding/gob], on local cores too, and are
// limited to 64 MiB each. Of an error, only the text is copied: see [Error].
package skeleton
