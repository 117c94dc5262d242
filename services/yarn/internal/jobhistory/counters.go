package jobhistory

import (
	"encoding/json"
	"fmt"
	"strings"

	hadooppb "github.com/weftrm/weft/schemas/hadoop"
)

// maxCounters is far above the 120 that Hadoop allows a job by default. Any further ones are left out.
const maxCounters = 20_000

type group struct {
	Name, DisplayName string
	Counts            []counter
}

type counter struct {
	Name, DisplayName string
	Value             int64
}

// readCounters takes them bare, null, or wrapped as a value that may be null.
func readCounters(text json.RawMessage) ([]group, error) {
	if len(text) == 0 {
		return nil, nil
	}
	var counters struct {
		Groups  []group
		Wrapped struct{ Groups []group } `json:"org.apache.hadoop.mapreduce.jobhistory.JhCounters"`
	}
	if err := json.Unmarshal(text, &counters); err != nil {
		return nil, fmt.Errorf("its counters: %w", err)
	}
	return append(counters.Groups, counters.Wrapped.Groups...), nil
}

// sums adds counters up by name.
type sums struct {
	counters *hadooppb.Counters // nil until there is one
	count    int
}

// add adds counters with sign 1, and takes them away with -1.
func (s *sums) add(groups []group, sign int64) {
	for _, g := range groups {
		for _, c := range g.Counts {
			switch sum := s.find(g, c); {
			case sum == nil:
			case strings.HasSuffix(c.Name, "_MAX"): // by which Hadoop, too, knows a peak
				*sum = max(*sum, c.Value)
			default:
				*sum += sign * c.Value
			}
		}
	}
}

// find makes a counter that is new, or returns nil if there is no room for it.
func (s *sums) find(g group, c counter) *int64 {
	if known := s.counters.GetGroups()[g.Name].GetCounters()[c.Name]; known != nil {
		return known.Value
	}
	if s.count == maxCounters || len(g.Name) > maxName || len(c.Name) > maxName {
		return nil
	}
	if s.counters == nil {
		s.counters = &hadooppb.Counters{Groups: map[string]*hadooppb.Counters_Group{}}
	}
	if s.counters.Groups[g.Name] == nil {
		s.counters.Groups[g.Name] = &hadooppb.Counters_Group{
			Name: new(g.Name), DisplayName: new(shorten(g.DisplayName, maxName)), Counters: map[string]*hadooppb.Counters_Counter{},
		}
	}
	fresh := &hadooppb.Counters_Counter{Name: new(c.Name), DisplayName: new(shorten(c.DisplayName, maxName)), Value: new(int64)}
	s.counters.Groups[g.Name].Counters[c.Name] = fresh
	s.count++
	return fresh.Value
}

// countAttempt adds to one of the master's own counters, such as NUM_FAILED_MAPS. Clients have their display names.
func (s *sums) countAttempt(what string, kind hadooppb.TaskID_Type) {
	one := counter{Name: what + "_" + kind.String() + "S", Value: 1}
	s.add([]group{{Name: "org.apache.hadoop.mapreduce.JobCounter", DisplayName: "Job Counters ", Counts: []counter{one}}}, 1)
}
