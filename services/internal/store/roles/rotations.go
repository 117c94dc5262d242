package roles

import (
	"maps"
	"time"
)

// Rotation is a kind of key that `weft creds rotate` replaces in steps.
type Rotation string

// The kinds, as the command names them.
const (
	RotatingUser      Rotation = "user"
	RotatingNode      Rotation = "node"
	RotatingAuditor   Rotation = "auditor"
	RotatingServices  Rotation = "services"
	RotatingAuthority Rotation = "authority"
)

// Rotations is every kind.
var Rotations = []Rotation{RotatingUser, RotatingNode, RotatingAuditor, RotatingServices, RotatingAuthority}

// Unfinished counts the rotations that are under way. Only the cluster's folder knows of them, and only a service can
// report a metric. Like [Count], it has a serial of its own.
type Unfinished struct {
	Serial uint64           `json:"serial"`
	Counts map[Rotation]int `json:"counts"`
}

// Set records the counts. The serial goes by the clock, so that a folder from a backup can overrule what the cluster has.
func (u *Unfinished) Set(counts map[Rotation]int) {
	if !maps.Equal(u.Counts, counts) {
		*u = Unfinished{Serial: max(u.Serial+1, uint64(time.Now().UnixMilli())), Counts: counts}
	}
}

// Unfinished returns how many rotations of a kind are under way.
func (f *Follower) Unfinished(kind Rotation) int { return f.current().Unfinished.Counts[kind] }
