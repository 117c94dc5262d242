// Package history owns the records of what has run in a cluster, and the ways to read them.
//
// Every application, attempt and container has one start record and, once it has ended, one finish
// record. [Subscribe] follows them as they are written, [Load] merges those of one application, and
// [Decode] reads one from the stream itself.
//
// String methods return one line, and quote the text that users chose.
package history

import (
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/status"
)

// Record holds one of the seven records. It holds none if it is of a kind that a later version added.
type Record struct {
	Cursor string `json:"cursor"` // give it in a [Query] to read on after this record

	ApplicationStart  *ApplicationStartData         `json:"application_start,omitempty"`
	ApplicationFinish *ApplicationFinishData        `json:"application_finish,omitempty"`
	AttemptStart      *ApplicationAttemptStartData  `json:"attempt_start,omitempty"`
	AttemptFinish     *ApplicationAttemptFinishData `json:"attempt_finish,omitempty"`
	ContainerStart    *ContainerStartData           `json:"container_start,omitempty"`
	ContainerFinish   *ContainerFinishData          `json:"container_finish,omitempty"`
	TaskSkip          *TaskSkipData                 `json:"task_skip,omitempty"`
}

// FromProto reads a record as it is sent.
func FromProto(p *weftv1.HistoryRecord) (r Record, err error) {
	r.Cursor = p.GetCursor()
	switch data := p.GetData().(type) {
	case *weftv1.HistoryRecord_ApplicationStart:
		r.ApplicationStart, err = applicationStart(data.ApplicationStart)
	case *weftv1.HistoryRecord_ApplicationFinish:
		r.ApplicationFinish, err = applicationFinish(data.ApplicationFinish)
	case *weftv1.HistoryRecord_AttemptStart:
		r.AttemptStart, err = attemptStart(data.AttemptStart)
	case *weftv1.HistoryRecord_AttemptFinish:
		r.AttemptFinish, err = attemptFinish(data.AttemptFinish)
	case *weftv1.HistoryRecord_ContainerStart:
		r.ContainerStart, err = containerStart(data.ContainerStart)
	case *weftv1.HistoryRecord_ContainerFinish:
		r.ContainerFinish, err = containerFinish(data.ContainerFinish)
	case *weftv1.HistoryRecord_TaskSkip:
		r.TaskSkip, err = taskSkip(data.TaskSkip)
	}
	if err != nil {
		return Record{}, fmt.Errorf("read a history record: %w", err)
	}
	return r, nil
}

// Decode reads a message of the stream WEFT_HISTORY, as an auditor gets it. The record has no cursor.
func Decode(subject string, body []byte) (Record, error) {
	tokens := strings.Split(subject, ".")
	if len(tokens) != 5 || !strings.HasPrefix(subject, "weft.history.") {
		return Record{}, fmt.Errorf("%q is not the subject of a history record", subject)
	}
	// The last two tokens, such as container.start, name the field of HistoryRecord that takes the body.
	var record weftv1.HistoryRecord
	message := record.ProtoReflect()
	field := message.Descriptor().Oneofs().ByName("data").Fields().ByName(protoreflect.Name(tokens[3] + "_" + tokens[4]))
	if field == nil {
		return Record{}, nil
	}
	if err := proto.Unmarshal(body, message.Mutable(field).Message().Interface()); err != nil {
		return Record{}, fmt.Errorf("read the record on %s: %w", subject, err)
	}
	return FromProto(&record)
}

// String returns when it happened, and what.
func (r Record) String() string {
	line := func(at time.Time, what fmt.Stringer) string {
		return at.Format("2006-01-02T15:04:05.000Z07:00") + " " + what.String()
	}
	switch {
	case r.ApplicationStart != nil:
		return line(r.ApplicationStart.StartedAt, r.ApplicationStart)
	case r.ApplicationFinish != nil:
		return line(r.ApplicationFinish.FinishedAt, r.ApplicationFinish)
	case r.AttemptStart != nil:
		return line(r.AttemptStart.StartedAt, r.AttemptStart)
	case r.AttemptFinish != nil:
		return line(r.AttemptFinish.FinishedAt, r.AttemptFinish)
	case r.ContainerStart != nil:
		return line(r.ContainerStart.StartedAt, r.ContainerStart)
	case r.ContainerFinish != nil:
		return line(r.ContainerFinish.FinishedAt, r.ContainerFinish)
	case r.TaskSkip != nil:
		return line(r.TaskSkip.SkippedAt, r.TaskSkip)
	}
	return "a record of an unknown kind"
}

func sentence(id fmt.Stringer, start, finish string) string {
	if start != "" && finish != "" {
		start += ", and "
	}
	return strings.TrimSpace(id.String() + " " + start + finish)
}

// outcome words a final status so that it can follow an id.
func outcome(final status.Final) string {
	switch final {
	case status.Succeeded:
		return "succeeded"
	case status.Failed:
		return "failed"
	case status.Killed:
		return "was killed"
	default:
		return "ended"
	}
}

func because(diagnostics string) string {
	if diagnostics == "" {
		return ""
	}
	return fmt.Sprintf(": %q", diagnostics)
}
