package index

import (
	"cmp"

	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

// kind is what a thing is. Its order is that of a page.
type kind int

const (
	application kind = iota
	attempt
	container
	skip // a task that never had a container. Its one record counts as a start, and its number is that record's sequence.
)

// note marks the containers that a sample must not miss. The highest that applies counts.
type note int

const (
	plain    note = iota
	outlived      // it was live when an attempt failed
	master
	failed
)

type key struct {
	app    ids.App
	kind   kind
	number int64
}

// thing is an application, an attempt, a container or a skipped task: a row of things. Either record may be nil.
type thing struct {
	key
	attempt                  int32
	note                     note
	sequence, finishSequence uint64
	start, finish            proto.Message
}

// thingOf returns a thing with only that record, and false for a kind of record that a later version added.
func thingOf(r Record) (t thing, known bool, err error) {
	t.sequence = r.Sequence
	switch data := r.GetData().(type) {
	case *weftv1.HistoryRecord_ApplicationStart:
		t.kind, t.start = application, data.ApplicationStart
	case *weftv1.HistoryRecord_ApplicationFinish:
		t.kind, t.finish = application, data.ApplicationFinish
	case *weftv1.HistoryRecord_AttemptStart:
		t.kind, t.start = attempt, data.AttemptStart
	case *weftv1.HistoryRecord_AttemptFinish:
		t.kind, t.finish = attempt, data.AttemptFinish
	case *weftv1.HistoryRecord_ContainerStart:
		t.kind, t.start = container, data.ContainerStart
	case *weftv1.HistoryRecord_ContainerFinish:
		t.kind, t.finish = container, data.ContainerFinish
	case *weftv1.HistoryRecord_TaskSkip:
		t.kind, t.start, t.number = skip, data.TaskSkip, int64(r.Sequence)
		return t, true, t.identify(data.TaskSkip.GetApplicationId())
	default:
		return t, false, nil
	}
	if t.finish != nil {
		t.finishSequence = r.Sequence
	}
	named, _ := cmp.Or(t.start, t.finish).(interface{ GetId() string })
	return t, true, t.identify(named.GetId())
}

// identify sets the rest of the key from an id of the thing's kind.
func (t *thing) identify(id string) (err error) {
	switch t.kind {
	case application, skip:
		t.app, err = ids.ParseApp(id)
	case attempt:
		var a ids.Attempt
		a, err = ids.ParseAttempt(id)
		t.app, t.attempt, t.number = a.App, a.Number, int64(a.Number)
	case container:
		var c ids.Container
		c, err = ids.ParseContainer(id)
		t.app, t.attempt, t.number = c.App(), c.Attempt.Number, int64(c.Number)
	}
	return err
}

func (t *thing) asApplication() *weftv1.ApplicationHistoryData {
	start, _ := t.start.(*weftv1.ApplicationStartData)
	finish, _ := t.finish.(*weftv1.ApplicationFinishData)
	return &weftv1.ApplicationHistoryData{Start: start, Finish: finish}
}

func (t *thing) asAttempt() *weftv1.ApplicationAttemptHistoryData {
	start, _ := t.start.(*weftv1.ApplicationAttemptStartData)
	finish, _ := t.finish.(*weftv1.ApplicationAttemptFinishData)
	return &weftv1.ApplicationAttemptHistoryData{Start: start, Finish: finish}
}

func (t *thing) asContainer() (*weftv1.ContainerStartData, *weftv1.ContainerFinishData) {
	start, _ := t.start.(*weftv1.ContainerStartData)
	finish, _ := t.finish.(*weftv1.ContainerFinishData)
	return start, finish
}

const thingColumns = `sequence, cluster, app, kind, number, attempt, note, finish_sequence, start, finish`

// row returns the values of [thingColumns], and then that of node.
func (t *thing) row() ([]any, error) {
	var node any
	start, finish := t.asContainer()
	switch {
	case status.Exit(finish.GetExitStatus()).Failed():
		t.note = failed
	case start.GetMaster():
		t.note = master
	case start == nil:
		t.note = plain
	}
	if start != nil && finish == nil {
		node = start.GetNode()
	}
	row := []any{int64(t.sequence), t.app.Cluster, int64(t.app.Number), int64(t.kind), t.number, int64(t.attempt), int64(t.note), int64(t.finishSequence)}
	for _, record := range []proto.Message{t.start, t.finish} {
		data, err := proto.Marshal(record) // of nil, it is nil
		if err != nil {
			return nil, err
		}
		row = append(row, data)
	}
	return append(row, node), nil
}

// scanThing reads [thingColumns].
func scanThing(row interface{ Scan(...any) error }) (t thing, err error) {
	var start, finish []byte
	if err := row.Scan(&t.sequence, &t.app.Cluster, &t.app.Number, &t.kind, &t.number, &t.attempt, &t.note, &t.finishSequence, &start, &finish); err != nil {
		return t, unreadable(err)
	}
	switch t.kind {
	case application:
		err = cmp.Or(read[weftv1.ApplicationStartData](start, &t.start), read[weftv1.ApplicationFinishData](finish, &t.finish))
	case attempt:
		err = cmp.Or(read[weftv1.ApplicationAttemptStartData](start, &t.start), read[weftv1.ApplicationAttemptFinishData](finish, &t.finish))
	case container:
		err = cmp.Or(read[weftv1.ContainerStartData](start, &t.start), read[weftv1.ContainerFinishData](finish, &t.finish))
	case skip:
		err = read[weftv1.TaskSkipData](start, &t.start)
	}
	return t, unreadable(err)
}

func read[M any, P interface {
	*M
	proto.Message
}](data []byte, to *proto.Message) error {
	if len(data) == 0 {
		return nil
	}
	*to = P(new(M))
	return proto.Unmarshal(data, *to)
}
