package state

import (
	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/shared/ids"
)

// PastEpoch is what the ids of applications need of an epoch that a restore has ended.
type PastEpoch struct {
	Cluster int64
	LastApp AppNumber
}

// AppID returns the id of the application with this number, even if it is forgotten. Numbers go on
// across epochs, and the rest of an id does not.
func (s *State) AppID(number AppNumber) ids.App {
	for _, past := range s.PastEpochs {
		if number <= past.LastApp {
			return ids.App{Cluster: past.Cluster, Number: int32(number)}
		}
	}
	return ids.App{Cluster: s.Cluster, Number: int32(number)}
}

// Floor returns where this epoch's terms and sessions start. After a restore that is its time in
// milliseconds, which is above whatever they had come to in the time that the backup does not hold.
func (s *State) Floor() uint64 {
	if s.Epoch == 0 {
		return 0
	}
	return uint64(s.Cluster)
}

func (s *State) startEpoch(e *journalpb.EpochStarted) {
	if s.Cluster != 0 {
		s.PastEpochs = append(s.PastEpochs, PastEpoch{s.Cluster, s.LastApp})
	}
	s.Epoch, s.Cluster = e.GetEpoch(), e.GetCluster()
	s.ReservedIDs = ReservedIDs{} // they may have been used since the backup
}
