package slurm

import (
	"fmt"
	"strconv"
	"strings"
)

// JobID names a job, as 7 does, or some tasks of an array, as 7_3 and 7_[1-4] do. It may name a step, as 7.0 does.
type JobID struct {
	Number  int32  // of the application
	Indexes Array  // none for the whole job
	Step    string // such as 0 or batch; empty for the whole job
}

// elementBase is above any application's number, and elementsPerJob above any index.
const elementBase, elementsPerJob = 10_000_000_000, 10_000_000

// ElementID returns the SLURM_JOB_ID of one task of an array. Scripts count on its being a number that no other job has,
// so 7_3 is 10070000003. [ParseJobID] reads both.
func ElementID(number int32, index int) int64 {
	return elementBase + int64(number)*elementsPerJob + int64(index)
}

// ParseJobID reads one id.
func ParseJobID(text string) (JobID, error) {
	invalid := fmt.Errorf("%q is no job id, such as 7, 7_3 or 7_[1-4]", text)
	job, step, stepped := strings.Cut(text, ".")
	digits, indexes, indexed := strings.Cut(job, "_")
	if n, err := strconv.ParseUint(digits, 10, 63); err == nil && n >= elementBase && !indexed {
		digits, indexes, indexed = fmt.Sprint((n-elementBase)/elementsPerJob), fmt.Sprint(n%elementsPerJob), true
	}
	number, err := strconv.ParseUint(digits, 10, 31)
	if err != nil || number == 0 || stepped && step == "" {
		return JobID{}, invalid
	}
	id := JobID{Number: int32(number), Step: step}
	if !indexed || indexes == "*" {
		return id, nil
	}
	if strings.HasPrefix(indexes, "[") && strings.HasSuffix(indexes, "]") {
		indexes = indexes[1 : len(indexes)-1]
	}
	if id.Indexes, err = ParseArray(indexes); err != nil {
		return JobID{}, invalid
	}
	return id, nil
}

// ParseJobIDs reads ids with commas between them. A comma in brackets belongs to its id.
func ParseJobIDs(list string) (all []JobID, _ error) {
	start, inBrackets := 0, false
	for i, c := range list + "," {
		switch {
		case c == '[' || c == ']':
			inBrackets = c == '['
		case c == ',' && (!inBrackets || i == len(list)):
			if i > start {
				id, err := ParseJobID(list[start:i])
				if err != nil {
					return nil, err
				}
				all = append(all, id)
			}
			start = i + 1
		}
	}
	return all, nil
}

// Whole reports whether the id names all tasks of its job.
func (id JobID) Whole() bool { return len(id.Indexes.Ranges) == 0 }

func (id JobID) String() string {
	text := strconv.Itoa(int(id.Number))
	if n := id.Indexes.Len(); n == 1 {
		text += "_" + id.Indexes.String()
	} else if n > 1 {
		text += "_[" + id.Indexes.String() + "]"
	}
	if id.Step != "" {
		text += "." + id.Step
	}
	return text
}
