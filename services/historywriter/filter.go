package historywriter

import (
	"cmp"
	"slices"
	"strings"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

// kinds are the ends of subjects.
var kinds = []string{"application.start", "application.finish", "attempt.start", "attempt.finish", "container.start", "container.finish", "task.skip"}

// filter is the records that a reader wants.
type filter struct {
	app   string   // "" for all
	kinds []string // none for all
}

func filterOf(r *weftv1.ReadHistoryRequest) (f filter, err error) {
	if r.GetApplicationId() != "" {
		app, err := check.ID("application_id", r.GetApplicationId(), ids.ParseApp)
		if err != nil {
			return f, err
		}
		f.app = app.String()
	}
	err = check.Each("kinds", r.GetKinds(), func(word string) error {
		known := false
		for _, kind := range kinds {
			if thing, event, _ := strings.Cut(kind, "."); word == thing || word == thing+"_"+event {
				known = true
				if !slices.Contains(f.kinds, kind) {
					f.kinds = append(f.kinds, kind)
				}
			}
		}
		if !known {
			return apierr.New(apierr.Invalid, "", "must be application, attempt or container, alone or followed by _start or _finish, or task_skip, not %.80q", word)
		}
		return nil
	})
	return f, cmp.Or(err, check.Time("since", r.GetSince()))
}

// subject is the narrowest one that has them all. It may have others.
func (f filter) subject() string {
	tokens := []string{"*", "*"}
	for i, kind := range f.kinds {
		for j, token := range strings.Split(kind, ".") {
			if i > 0 && tokens[j] != token {
				token = "*"
			}
			tokens[j] = token
		}
	}
	if tokens[0] == tokens[1] {
		tokens = []string{">"}
	}
	if f.app == "" && len(tokens) == 1 {
		return subjectPrefix + ">"
	}
	return subjectPrefix + cmp.Or(f.app, "*") + "." + strings.Join(tokens, ".")
}

func (f filter) matches(subject string) bool {
	return len(f.kinds) == 0 || slices.ContainsFunc(f.kinds, func(kind string) bool { return strings.HasSuffix(subject, kind) })
}
