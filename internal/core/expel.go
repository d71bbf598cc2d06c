package core

import "slices"

// Expel treats a worker as lost for good, at once. Its tasks are not waited for, whatever their
// jobs say, since the shell takes no more reports from it.
func (c *Core) Expel(name string) { c.expel(name, "its worker was revoked") }

func (c *Core) expel(name, why string) {
	w := c.named[name]
	if w == nil {
		return
	}
	if c.settle(w); w.Connected {
		c.emit(Fact{Disconnected: &Disconnected{Worker: name, At: c.now.Wall}})
	}
	for _, a := range slices.Clone(w.attempts) {
		if !a.ended {
			c.lose(a, why, false)
		}
	}
}
