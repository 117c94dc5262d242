package stage

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
	"github.com/weftrm/weft/tests/internal/cluster"
)

// History loads an application's history.
func (s *Stage) History(app ids.App) *history.Report {
	s.T.Helper()
	report, err := history.Load(s.Ctx, s.Client, app)
	s.Must(err)
	return report
}

// Ceiling returns the application's key in the bucket of container ids.
func (s *Stage) Ceiling(app ids.App) (ceiling ids.ContainerNumber, exists bool) {
	s.T.Helper()
	bucket, err := s.Core().KeyValue(s.Ctx, "WEFT_CONTAINER_IDS")
	s.Must(err)
	entry, err := bucket.Get(s.Ctx, app.String())
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return 0, false
	}
	s.Must(err)
	number, err := strconv.ParseInt(string(entry.Value()), 10, 64)
	s.Must(err)
	return ids.ContainerNumber(number), true
}

// Curtain waits for an application's end, and checks what must hold after any faults.
func (s *Stage) Curtain(app ids.App, state status.App, verdict status.Final) *history.Report {
	s.T.Helper()
	ended, err := s.Client.Wait(s.Ctx, app)
	s.Must(err)
	if ended.State != state || ended.FinalStatus != verdict {
		s.T.Fatalf("the application ended as %s, %s (%s), want %s, %s", ended.State, ended.FinalStatus, ended.Diagnostics, state, verdict)
	}
	report := s.History(app)
	var highest ids.Container
	for _, c := range report.Containers { // a successor's record is of its start, which may be long after its grant
		if c.ID.Number > highest.Number {
			highest = c.ID
		} else if !c.Start.Successor {
			s.T.Errorf("%s was granted after %s", c.ID, highest)
		}
	}
	s.checkRecords(app, 1+len(report.Attempts)+len(report.Containers))
	cluster.Eventually(s.T, "the application's key to be deleted", func() bool { _, exists := s.Ceiling(app); return !exists })
	nodes, err := s.Client.Nodes(s.Ctx)
	s.Must(err)
	for _, node := range nodes {
		if node.Containers != 0 || node.Used.Memory != 0 || node.Used.VCores != 0 {
			s.T.Errorf("%s still has %d containers, of %v", node.Name, node.Containers, node.Used)
		}
	}
	return report
}

// checkRecords reads the stream itself, in which a record that was written twice cannot hide.
func (s *Stage) checkRecords(app ids.App, things int) {
	s.T.Helper()
	stream, err := s.Core().Stream(s.Ctx, "WEFT_HISTORY")
	s.Must(err)
	records, last := map[string]string{}, ""
	for seq := uint64(1); seq <= stream.CachedInfo().State.LastSeq; seq++ {
		msg, err := stream.GetMsg(s.Ctx, seq)
		s.Must(err)
		kind, ours := strings.CutPrefix(msg.Subject, "weft.history."+app.String()+".")
		if !ours {
			continue
		}
		record, err := history.Decode(msg.Subject, msg.Data)
		s.Must(err)
		records[SubjectOf(record)] += kind[strings.IndexByte(kind, '.'):]
		last = kind
	}
	for id, got := range records {
		if got != ".start.finish" {
			s.T.Errorf("%s has the records %s, want a start and then a finish", id, got)
		}
	}
	if len(records) != things || last != "application.finish" {
		s.T.Errorf("the stream has records of %d things, the last being %s; want %d, and application.finish", len(records), last, things)
	}
}

// SubjectOf returns the id of the container or the attempt that a record is about.
func SubjectOf(r history.Record) string {
	switch {
	case r.ContainerStart != nil:
		return r.ContainerStart.ID.String()
	case r.ContainerFinish != nil:
		return r.ContainerFinish.ID.String()
	case r.AttemptStart != nil:
		return r.AttemptStart.ID.String()
	case r.AttemptFinish != nil:
		return r.AttemptFinish.ID.String()
	default:
		return "the application"
	}
}

// WantExits checks the exit statuses of the containers of an ask, in any order. Ask 0 is the masters.
func (s *Stage) WantExits(report *history.Report, ask ids.Ask, want ...status.Exit) {
	s.T.Helper()
	var got []status.Exit
	for _, c := range report.Containers {
		if c.Start.Ask == ask {
			got = append(got, c.Finish.ExitStatus)
		}
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		s.T.Errorf("the containers of ask %d ended with %v, want %v", ask, got, want)
	}
}
