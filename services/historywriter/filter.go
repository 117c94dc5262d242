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
var kinds = []string{"application.start", "application.finish", "attempt.start", "attempt.finish", "container.start", "container.finish"}

// choice is the records that a reader wants.
type choice struct {
	app   string   // "" for all
	kinds []string // none for all
}

func choiceOf(r *weftv1.ReadHistoryRequest) (c choice, err error) {
	if r.GetApplicationId() != "" {
		app, err := check.ID("application_id", r.GetApplicationId(), ids.ParseApp)
		if err != nil {
			return c, err
		}
		c.app = app.String()
	}
	err = check.Each("kinds", r.GetKinds(), func(word string) error {
		known := false
		for _, kind := range kinds {
			if thing, event, _ := strings.Cut(kind, "."); word == thing || word == thing+"_"+event {
				if known = true; !slices.Contains(c.kinds, kind) {
					c.kinds = append(c.kinds, kind)
				}
			}
		}
		if !known {
			return apierr.New(apierr.Invalid, "", "must be application, attempt or container, alone or followed by _start or _finish, not %.80q", word)
		}
		return nil
	})
	return c, cmp.Or(err, check.Time("since", r.GetSince()))
}

// subject is the narrowest one that has them all. It may have others.
func (c choice) subject() string {
	tokens := []string{"*", "*"}
	for i, kind := range c.kinds {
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
	if c.app == "" && len(tokens) == 1 {
		return subjectPrefix + ">"
	}
	return subjectPrefix + cmp.Or(c.app, "*") + "." + strings.Join(tokens, ".")
}

func (c choice) takes(subject string) bool {
	return len(c.kinds) == 0 || slices.ContainsFunc(c.kinds, func(kind string) bool { return strings.HasSuffix(subject, kind) })
}
