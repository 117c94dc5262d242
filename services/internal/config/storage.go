package config

import (
	"time"

	"go.uber.org/zap"

	"github.com/weftrm/weft/shared/resource"
)

const (
	// MinJournal has room for the largest batch beside those that a purge leaves.
	MinJournal = 16 * resource.MiB

	// defaultFilesInS3 is the default of storage.files when they take no room in NATS.
	defaultFilesInS3 = resource.TiB
)

// Storage limits what the cluster keeps.
type Storage struct {
	Journal, History, Logs, Files resource.Memory
	HistoryAge, LogsAge, FilesAge time.Duration
	Blobs                         string // s3://bucket/prefix, or "" if NATS keeps uploads, results and output

	Fixed FixedSizes
}

// FixedSizes says which sizes are not to be fitted to the disk.
type FixedSizes struct{ Journal, History, Logs, Files bool }

// AllFixed leaves no size to be fitted.
var AllFixed = FixedSizes{true, true, true, true}

// Reserved returns what NATS sets aside on each server for these limits. Beside the journal are its
// commands, a quarter of it, and its snapshots, and beside the history is the auditors' mirror.
func (s Storage) Reserved() resource.Memory {
	reserved := 2*s.Journal + s.Journal/4 + 2*s.History + s.Logs
	if s.Blobs == "" {
		reserved += s.Files
	}
	return reserved
}

// DefaultStorage returns the limits of a cluster whose file sets none, and whose disk is large.
func DefaultStorage() Storage {
	const day = 24 * time.Hour
	return Storage{
		Journal: resource.GiB, History: 2 * resource.GiB, Logs: resource.GiB, Files: 4 * resource.GiB,
		HistoryAge: 90 * day, LogsAge: 7 * day, FilesAge: 7 * day,
	}
}

// Halvings is how often the default sizes are halved to fit a disk. It is stored, so what it gives must never fall.
type Halvings int

// MostHalvings leaves 1 MiB for the smallest store.
const MostHalvings Halvings = 10

// Halved returns the limits with each size that the settings leave out cut down, and fixed.
func (s Storage) Halved(n Halvings) Storage {
	cut := func(size *resource.Memory, fixed bool, least resource.Memory) {
		if !fixed {
			*size = max(*size>>n, least)
		}
	}
	cut(&s.Journal, s.Fixed.Journal, MinJournal)
	cut(&s.History, s.Fixed.History, resource.MiB)
	cut(&s.Logs, s.Fixed.Logs, resource.MiB)
	cut(&s.Files, s.Fixed.Files, resource.MiB)
	s.Fixed = AllFixed
	return s
}

// HalvingsFor returns the fewest with which the limits fit in room, or else the most that there can be.
func (s Storage) HalvingsFor(room resource.Memory) (n Halvings) {
	for n < MostHalvings && s.Halved(n).Reserved() > room {
		n++
	}
	return n
}

// WarnIfCut says what the cluster keeps, if that is less than uncut.
func (s Storage) WarnIfCut(uncut Storage, log *zap.Logger) {
	if s.Reserved() < uncut.Reserved() {
		log.Warn("the disk is short of room, so the cluster keeps less",
			zap.Stringer("journal", s.Journal), zap.Stringer("history", s.History), zap.Stringer("logs", s.Logs), zap.Stringer("files", s.Files))
	}
}
