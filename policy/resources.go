package policy

// Resources is an amount of what tasks use.
type Resources struct {
	CPUs int `cbor:"1,keyasint,omitempty"`
	// Memory is in bytes.
	Memory int64 `cbor:"2,keyasint,omitempty"`
	GPUs   int   `cbor:"3,keyasint,omitempty"`
}

// Plus is the sum of two amounts.
func (r Resources) Plus(o Resources) Resources {
	return Resources{r.CPUs + o.CPUs, r.Memory + o.Memory, r.GPUs + o.GPUs}
}

// Minus is what remains of r without o.
func (r Resources) Minus(o Resources) Resources {
	return Resources{r.CPUs - o.CPUs, r.Memory - o.Memory, r.GPUs - o.GPUs}
}

// Holds is how many tasks with the given needs fit into r at once. Every task
// needs at least one CPU.
func (r Resources) Holds(needs Resources) int {
	n := r.CPUs / max(needs.CPUs, 1)
	if needs.Memory > 0 {
		n = int(min(int64(n), r.Memory/needs.Memory))
	}
	if needs.GPUs > 0 {
		n = min(n, r.GPUs/needs.GPUs)
	}
	return max(n, 0)
}
