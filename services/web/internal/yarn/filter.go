package yarn

import (
	"cmp"
	"math"
	"net/url"
	"strconv"
	"strings"

	"github.com/weftrm/weft/services/internal/model/capacity"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
)

var (
	appStates   = []string{"NEW", "NEW_SAVING", "SUBMITTED", "ACCEPTED", "RUNNING", "FINISHED", "FAILED", "KILLED"}
	finalStates = []string{"UNDEFINED", "SUCCEEDED", "FAILED", "KILLED", "ENDED"}
)

// filter is the parameters of a list of applications.
type filter struct {
	states, final, types, tags choice
	user, queue, name          string
	started, finished          span
	limit                      int64
}

// span is a range of Unix milliseconds, with both ends.
type span struct{ begin, end int64 }

func (s span) has(ms int64) bool { return s.begin <= ms && ms <= s.end }

func readFilter(query url.Values) (f filter, err error) {
	keep := func(failure error) { err = cmp.Or(err, failure) }
	words := func(name string, known ...string) choice {
		c, failure := choose(query, name, known...)
		keep(failure)
		return c
	}
	number := func(name string, least, otherwise int64) int64 {
		text := query.Get(name)
		if text == "" {
			return otherwise
		}
		n, failure := strconv.ParseInt(text, 10, 64)
		if failure != nil || n < least {
			keep(apierr.New(apierr.Invalid, name, "must be a whole number, %d or more, not %.80q", least, text))
		}
		return n
	}
	between := func(name string) span {
		s := span{number(name+"Begin", 0, 0), number(name+"End", 0, math.MaxInt64)}
		if s.begin > s.end {
			keep(apierr.New(apierr.Invalid, name+"End", "must not be before %sBegin", name))
		}
		return s
	}
	f = filter{
		states: append(words("states", appStates...), words("state", appStates...)...), final: words("finalStatus", finalStates...),
		types: words("applicationTypes"), tags: words("applicationTags"),
		user: query.Get("user"), queue: query.Get("queue"), name: query.Get("name"),
		started: between("startedTime"), finished: between("finishedTime"), limit: number("limit", 1, math.MaxInt64),
	}
	return f, err
}

func (f filter) passes(app client.AppSummary) bool {
	return f.states.passes(string(app.State)) && f.final.passes(string(app.FinalStatus)) && f.types.passes(app.Type) && f.tags.passes(app.Tags...) &&
		(f.user == "" || f.user == string(app.User)) && (f.name == "" || f.name == app.Name) && (f.queue == "" || isWithin(app.Queue, f.queue)) &&
		f.started.has(millis(app.SubmittedAt)) && f.finished.has(millis(app.FinishedAt))
}

func isQueue(full, name string) bool { return full == name || capacity.ShortName(full) == name }

// isWithin takes a parent's name too, as YARN does for applications that have not ended.
func isWithin(full, name string) bool { return strings.Contains("."+full+".", "."+name+".") }
