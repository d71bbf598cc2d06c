// Sheaf runs batches of command-line tasks on one machine or on many.
package main

import "sheaf"

func main() { sheaf.Main() }
