package bus

import "math"

// FileLimit is how many files and connections this process may have open. Windows has no limit that matters.
func FileLimit() int { return math.MaxInt32 }
