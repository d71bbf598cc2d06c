package bus

import "time"

// lagMeter works out how far the handling of messages is behind their arrival, from counts alone.
type lagMeter struct {
	// All that had arrived by heard has been handled. By marked, mark messages had arrived.
	heard, marked time.Time
	mark          int64
}

func (m *lagMeter) read(now time.Time, handled, waiting int64) time.Duration {
	if waiting == 0 || m.marked.IsZero() {
		m.marked, m.mark = now, handled
	}
	if handled >= m.mark {
		m.heard, m.marked, m.mark = m.marked, now, handled+waiting
	}
	return now.Sub(m.heard)
}

// Lag is how long workers' messages may have been waiting to be handled, and 0 if none waits. It errs
// on the long side, by less the more often it is called. It is for one goroutine.
func (s *Server) Lag() time.Duration {
	if s.reports == nil {
		return 0
	}
	// They fail only once the bus has stopped.
	handled, _ := s.reports.Delivered()
	waiting, _, _ := s.reports.Pending()
	return s.lag.read(time.Now(), handled, int64(max(waiting, 0)))
}
