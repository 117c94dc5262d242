// Package jobhistory owns the history file that a MapReduce master leaves as its container's result, and the replies
// of a JobHistoryServer that come from it. It does no I/O of its own.
package jobhistory

import (
	"archive/tar"
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/weftrm/weft/shared/ids"
)

// Outputs matches the file in the master's folder. The mapred-site.xml that Weft writes has the master put it there.
const Outputs = "job-history/*/*.jhist"

// The file is written by a user's program. Past one of these limits it is refused.
const (
	maxBytes   = 8 << 30
	maxLine    = 4 << 20
	maxRecords = 1_000_000 // tasks, tries, their ends, masters and the job's counters, together
	maxMasters = 10_000    // each is large, and is in every report
)

// event has the fields that matter of every kind of event.
type event struct {
	TaskID      string
	AttemptID   string
	ContainerID string

	StartTime, LaunchTime, FinishTime int64
	TotalMaps, TotalReduces           int
	Uberized                          bool

	NodeManagerHost, TrackerName, Hostname string
	NodeManagerPort, HTTPPort              int32

	Status, Error       string
	SuccessfulAttemptID struct{ String string } // Avro wraps a value that may be null in the name of its type

	Counters, TotalCounters json.RawMessage // most are never needed
}

// ReadResults reads the first file of a container's results, which are a tar.gz file.
func ReadResults(app ids.App, results io.Reader) (*Job, error) {
	plain, err := gzip.NewReader(results)
	if err != nil {
		return nil, err
	}
	for archive := tar.NewReader(plain); ; {
		header, err := archive.Next()
		switch {
		case err != nil:
			return nil, fmt.Errorf("find the history file: %w", err)
		case header.Size > maxBytes:
			return nil, fmt.Errorf("the history file has more than %d GiB", maxBytes>>30)
		case header.Typeflag == tar.TypeReg:
			return Read(app, archive)
		}
	}
}

// Read reads a history file: a line that names its format, one with its schema, and one for each event.
func Read(app ids.App, file io.Reader) (*Job, error) {
	lines := bufio.NewScanner(file)
	lines.Buffer(make([]byte, 64<<10), maxLine)
	if lines.Scan() && lines.Text() != "Avro-Json" {
		return nil, errors.New("the history file is not in JSON; set mapreduce.jobhistory.jhist.format to json")
	}
	lines.Scan()
	job := New(app)
	for number := 3; lines.Scan(); number++ {
		if err := job.addLine(lines.Bytes()); err != nil {
			return nil, fmt.Errorf("line %d of the history file: %w", number, err)
		}
	}
	if err := lines.Err(); err != nil {
		return nil, fmt.Errorf("read the history file: %w", err)
	}
	return job, nil
}

func (j *Job) addLine(line []byte) error {
	if len(line) == 0 || string(line) == " " { // Avro's encoder puts these between values
		return nil
	}
	var wrapped struct {
		Type  string
		Event map[string]*event // one, under the name of its class
	}
	if err := json.Unmarshal(line, &wrapped); err != nil {
		return err
	}
	for _, e := range wrapped.Event {
		if e == nil {
			return errors.New("its event is null")
		}
		kind := strings.TrimPrefix(strings.TrimPrefix(wrapped.Type, "MAP_"), "REDUCE_")
		if err := j.add(kind, e); err != nil {
			return err
		}
	}
	if len(j.tasks)+len(j.attempts)+len(j.completions)+len(j.masters)+j.sums.count > maxRecords {
		return fmt.Errorf("the job has more than %d tasks, tries and counters", maxRecords)
	}
	return nil
}
