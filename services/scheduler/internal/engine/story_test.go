package engine_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/scheduler/internal/engine"
)

// TestStories runs each file of testdata, which has commands and the events that they cause.
//
//	do [advance=D] [wall=D] [restart] [restore] [unscheduled]   followed by a command a line, in protobuf text
//
// Advance moves engine time, and wall moves wall time, which starts a millisecond into 1970.
// With restart, the engine is built again from its events first. With restore, those are a backup that is
// restored a minute after it was made. To rewrite the files, pass -rewrite.
func TestStories(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		t.Helper()
		s := &story{now: state.Clock{Wall: time.UnixMilli(1)}}
		s.restart(t)
		datadriven.RunTest(t, path, s.step)
	})
}

type story struct {
	engine  *engine.Engine
	journal []datedEvent
	now     state.Clock
	term    state.Term
}

type datedEvent struct {
	at    state.Clock
	event *journalpb.Event
}

// restart returns what the new leader does first.
func (s *story) restart(t *testing.T) string {
	t.Helper()
	rebuilt := state.New()
	for _, e := range s.journal {
		rebuilt.Now = e.at
		if _, err := rebuilt.Apply(e.event); err != nil {
			t.Fatal(err)
		}
	}
	s.engine = engine.New(rebuilt, nil, engine.Config{LaunchExpiry: 10 * time.Minute})
	s.term++
	if err := s.engine.Lead(s.now, s.term); err != nil {
		t.Fatal(err)
	}
	return s.take()
}

func (s *story) restore(t *testing.T) string {
	t.Helper()
	s.now.Wall = s.now.Wall.Add(time.Minute)
	s.term = state.Term(s.now.Wall.UnixMilli())
	epoch := &journalpb.EpochStarted{Epoch: 1, Cluster: s.now.Wall.UnixMilli()}
	s.journal = append(s.journal, datedEvent{s.now, &journalpb.Event{Kind: &journalpb.Event_EpochStarted{EpochStarted: epoch}}})
	return s.restart(t)
}

func (s *story) step(t *testing.T, d *datadriven.TestData) string {
	t.Helper()
	var advance, wall time.Duration
	d.MaybeScanArgs(t, "wall", &wall)
	s.now.Wall = s.now.Wall.Add(wall)
	d.MaybeScanArgs(t, "advance", &advance)
	s.now.Engine += advance
	if d.HasArg("restart") {
		s.restart(t)
	}
	var out strings.Builder
	if d.HasArg("restore") {
		out.WriteString(s.restore(t))
	}
	for line := range strings.Lines(shorthand.Replace(d.Input)) {
		command := new(journalpb.Command)
		if err := prototext.Unmarshal([]byte(line), command); err != nil {
			t.Fatalf("%s: %v", d.Pos, err)
		}
		outcome := s.engine.Handle(s.now, command)
		out.WriteString(s.take())
		if e := outcome.GetError(); e != nil {
			fmt.Fprintf(&out, "%s [%s] %s\n", e.GetCode(), e.GetField(), e.GetMessage())
		} else if proto.Size(outcome) > 0 {
			fmt.Fprintf(&out, "outcome %s\n", brief(outcome))
		}
	}
	if !d.HasArg("unscheduled") {
		s.engine.Schedule(s.now, 1000)
	}
	return out.String() + s.take()
}

var shorthand = strings.NewReplacer(
	"$OP", `caller{user:"op" admin:true}`,
	"$1", "target{cluster:1 app:1 attempt:1}", "$2", "target{cluster:1 app:1 attempt:2}",
	"$U", `"00000000-0000-0000-0000-000000000001"`, "$V", `"00000000-0000-0000-0000-000000000002"`,
)

func (s *story) take() string {
	var out strings.Builder
	for _, event := range s.engine.Take() {
		s.journal = append(s.journal, datedEvent{s.now, event})
		m := event.ProtoReflect()
		field := m.WhichOneof(m.Descriptor().Oneofs().Get(0))
		fmt.Fprintf(&out, "%s %s\n", field.Name(), brief(m.Get(field).Message().Interface()))
	}
	return out.String()
}

// brief goes through encoding/json, since protobuf's own printers vary their spacing on purpose.
func brief(m proto.Message) string {
	data, _ := protojson.MarshalOptions{UseProtoNames: true}.Marshal(m)
	data, _ = json.Marshal(json.RawMessage(data))
	return strings.NewReplacer(`\"`, `"`, `"`, "", ", ", ", ", ",", " ").Replace(string(data[1 : len(data)-1]))
}
