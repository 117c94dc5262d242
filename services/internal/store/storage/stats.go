package storage

// Stats is how full the store is, and what waits for it.
type Stats struct {
	Files, Logs int64 // in bytes. Files leaves out output that a run has printed, since that is dropped to make room.

	// Applications whose nodes have been turned away in the last few seconds, and try again.
	WaitingForRoom, WaitingForStore int
}

// Stats answers from memory, so it works while NATS or S3 does not.
func (s *Store) Stats() (stats Stats) {
	s.look(func(c *catalog) { stats.Files, stats.Logs = c.total.held(), c.total.logs })
	stats.WaitingForRoom, stats.WaitingForStore = s.waits.count()
	return stats
}
