package history

import (
	"time"

	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/shared/status"
)

// OutlineQuery chooses applications, live or ended, that pass every filter that is set.
type OutlineQuery struct {
	Numbers   []int32 // the last parts of their ids; at most 100,000
	User      ids.User
	Name      string    // a part of its name, in any case
	Live      bool      // it has not ended
	LiveSince time.Time // it has not ended, or ended then or later

	// Applications of this type come with all their containers and skipped tasks. Others come with their first container,
	// and with those that are live.
	DetailedType string
	TagPrefixes  []string // if there are any, only tags that start with one are given; at most 10
}

// Outline is the gist of an application's records, and of its containers'.
type Outline struct {
	ID           ids.App
	Name, Type   string
	User         ids.User
	Queue        string // that it ended in or, until then, started in
	Priority     int32  // that it was submitted with
	Tags         []string
	Dependencies []Dependency
	SubmittedAt  time.Time
	FinishedAt   time.Time // zero until it has ended
	FinalStatus  status.Final
	Diagnostics  string             // the first 200 characters of why it ended, unless it succeeded
	Containers   []ContainerOutline // in the order of their numbers
	Skips        []SkipOutline
}

// SkipOutline is the gist of a [TaskSkipData].
type SkipOutline struct {
	Place     int // in its batch's list, from 0
	SkippedAt time.Time
	Cause     string // its first 200 characters
}

// ContainerOutline is the gist of a container's records. The fields from FinishedAt on are set once it has ended.
type ContainerOutline struct {
	Ask       ids.Ask // 0 for a master
	Index     int
	Node      ids.Node
	Memory    resource.Memory
	VCores    resource.Cores
	StartedAt time.Time

	FinishedAt      time.Time
	ExitStatus      status.Exit
	Diagnostics     string // the first 200 characters of why it ended, if the cluster ended it
	Replaced        bool   // its ask will be granted another, with the same index
	PeakMemoryBytes int64
	CPUMillis       int64
}
