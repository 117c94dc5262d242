package clientapi

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/weftrm/weft/internal/tasklist"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/batchmaster"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/internal/model/taskboard"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

const (
	defaultListedTasks, maxListedTasks = 50, 100

	keptSearches = 8 // of each batch

	// In bytes.
	maxSearch    = 256
	shownLine    = 1000
	shownCommand = 4 << 10
)

func checkTaskList(r *weftv1.ListTasksRequest) error {
	switch _, known := weftv1.TaskState_Value_name[int32(r.GetState())]; {
	case !known:
		return apierr.New(apierr.Invalid, "state", "%d is not a state of a task", r.GetState())
	case len(r.GetSearch()) > maxSearch:
		return apierr.New(apierr.Limit, "search", "has %d bytes, and the limit is %d", len(r.GetSearch()), maxSearch)
	case r.GetOffset() < 0:
		return apierr.New(apierr.Invalid, "offset", "must be 0 or more, not %d", r.GetOffset())
	case r.GetLimit() < 0 || r.GetLimit() > maxListedTasks:
		return apierr.New(apierr.Invalid, "limit", "must be from 1 to %d, not %d", maxListedTasks, r.GetLimit())
	}
	return nil
}

func (s *Service) listTasks(ctx context.Context, user ids.User, r *weftv1.ListTasksRequest) (proto.Message, error) {
	id, err := check.ID("application_id", r.GetApplicationId(), ids.ParseApp)
	if err := cmp.Or(err, checkTaskList(r)); err != nil {
		return nil, err
	}
	if err := s.mustHaveBeen(ctx, id); err != nil {
		return nil, err
	}
	reply := new(weftv1.ListTasksReply)
	return reply, s.withBoard(ctx, id, func(e *boardEntry) (err error) {
		if reply.Outline, err = s.hidesLines(ctx, user, e); err != nil {
			return err
		}
		if reply.Counts, reply.Behind, err = s.readBoard(ctx, e, time.Now().Add(boardTime)); err != nil {
			return err
		}
		batch, source := e.batch.GetBatch(), s.linesOf(ctx, e)
		filter := taskboard.Filter{State: r.GetState(), Retried: r.GetRetried(), Lost: r.GetLost()}
		if r.GetSearch() != "" {
			search := e.searches.take(searchTerms{strings.ToLower(r.GetSearch()), reply.GetOutline()}, int(batch.GetCount()))
			if err := search.readOn(source); err != nil {
				return err
			}
			filter.Found, reply.Behind = search.found, reply.GetBehind() || search.read < len(search.found)
		}
		places, matches := e.board.Select(filter, int(r.GetOffset()), int(cmp.Or(r.GetLimit(), defaultListedTasks)))
		reply.Matches, reply.Retries, reply.MaxRunning = int32(matches), batch.GetRetries(), batch.GetMaxRunning()
		if !reply.GetOutline() && !batch.GetLaunch().GetNodeBinary() { // whose command is Weft's own agent, as for a Slurm job
			reply.Command, reply.Rerunnable = commandOf(batch), !batch.GetLaunch().GetAttached()
		}
		for _, place := range places {
			tasks, err := source(place, 1)
			if err != nil {
				return err
			}
			report := e.board.Report(place)
			report.Index, reply.Tasks = tasks[0].GetIndex(), append(reply.Tasks, report)
			if !reply.GetOutline() {
				report.Line = readable(tasklist.Line(tasks[0].GetLine(), tasks[0].GetArgs()), shownLine)
				continue
			}
			for _, c := range report.GetContainers() {
				c.Diagnostics = "" // they name a program or a file that is missing, which may be the line
			}
		}
		return nil
	})
}

// mustHaveBeen refuses an id that no application has had. The state then has all that was acknowledged.
func (s *Service) mustHaveBeen(ctx context.Context, id ids.App) error {
	return s.read(ctx, func(st *state.State) error {
		if st.Forgot(id) {
			return nil
		}
		_, err := st.App("application_id", id)
		return err
	})
}

// hidesLines follows kept-list. A batch's command and lines may hold its user's data, so they are for those who may read its
// output, but for the admins of its queue.
func (s *Service) hidesLines(ctx context.Context, user ids.User, e *boardEntry) (bool, error) {
	err := s.mayRead(ctx, user, e.id)
	if errors.Is(err, apierr.Forbidden) {
		return true, nil
	}
	return err != nil || user != e.owner && !s.caller(user).GetAdmin(), err
}

// linesOf is [Service.tasksOf], also for a batch that has no list.
func (s *Service) linesOf(ctx context.Context, e *boardEntry) batchmaster.Source {
	if source := s.tasksOf(ctx, e.owner, e.batch); source != nil {
		return source
	}
	return func(first, limit int) ([]*weftv1.Task, error) {
		tasks := make([]*weftv1.Task, min(limit, int(e.batch.GetBatch().GetCount())-first))
		for i := range tasks {
			tasks[i] = &weftv1.Task{Index: new(int32(first + i))}
		}
		return tasks, nil
	}
}

type searchTerms struct {
	text      string // in lower case
	onlyIndex bool   // or what is found would tell of the lines
}

// taskSearch is a search of a batch's list. A page asks for the same one every few seconds, and the list never changes.
type taskSearch struct {
	searchTerms
	found []bool // by place
	read  int
}

// taskSearches are a batch's latest searches, oldest first. One of a long list takes several requests, so if only one
// were kept, two pages with different ones would each start the other's again for ever.
type taskSearches []*taskSearch

// take returns the search for some terms in a list of count tasks, which may be a new one.
func (all *taskSearches) take(terms searchTerms, count int) (t *taskSearch) {
	if at := slices.IndexFunc(*all, func(t *taskSearch) bool { return t.searchTerms == terms }); at >= 0 {
		t = (*all)[at]
		*all = slices.Delete(*all, at, at+1)
	} else {
		t = &taskSearch{searchTerms: terms, found: make([]bool, count)}
		*all = slices.Delete(*all, 0, max(len(*all)+1-keptSearches, 0))
	}
	*all = append(*all, t)
	return t
}

// readOn reads on in the list, for up to boardTime.
func (t *taskSearch) readOn(source batchmaster.Source) error {
	index, notNumber := strconv.Atoi(t.text)
	for began := time.Now(); t.read < len(t.found) && time.Since(began) < boardTime; {
		tasks, err := source(t.read, pageTasks)
		if err != nil {
			return err
		}
		for _, task := range tasks {
			t.found[t.read] = notNumber == nil && int(task.GetIndex()) == index ||
				!t.onlyIndex && strings.Contains(strings.ToLower(tasklist.Line(task.GetLine(), task.GetArgs())), t.text)
			t.read++
		}
	}
	return nil
}

// commandOf returns a batch's command much as its user wrote it.
func commandOf(batch *weftv1.Batch) (words []string) {
	written, plain := batch.GetTemplate().GetCommand(), strings.NewReplacer()
	if len(written) == 0 {
		written = batch.GetLaunch().GetCommand()
	} else {
		pairs := []string{"{{", "{", "}}", "}"}
		for i, name := range batch.GetArgNames() {
			pairs = append(pairs, "{"+strconv.Itoa(i+1)+"}", "{"+cmp.Or(name, strconv.Itoa(i+1))+"}")
		}
		plain = strings.NewReplacer(pairs...)
	}
	for room := shownCommand; len(words) < len(written); {
		if room <= 0 {
			return append(words, "…")
		}
		words = append(words, readable(plain.Replace(written[len(words)]), room))
		room -= len(words[len(words)-1]) + 1
	}
	return words
}

// readable returns the start of some bytes as text, and marks what it leaves out or cannot show.
func readable(text string, limit int) string {
	if len(text) > limit {
		return check.Cut(text, limit) + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}
