package queuecmd

import (
	"cmp"

	"github.com/weftrm/weft/services/internal/model/queues"
	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/shared/client"
)

// layOutUsers gives a row to each user, and to each queue whose own past use counts.
func layOutUsers(t *cli.Table, all []client.Queue) {
	t.Row("QUEUE", "USER", "APPS", "SHARE", "USE", "PAST USE", "USED")
	for _, q := range all {
		if q.PastUse != nil {
			t.Row(q.Name, "(all)", q.Apps, "-", "-", percent(q.PastUse), cmp.Or(cli.UnlessZero(q.Used), "-"))
		}
		for _, u := range q.Users {
			t.Row(q.Name, u.Name, u.Apps, percent(u.Share), percent(&u.Use), percent(u.PastUse), cmp.Or(cli.UnlessZero(u.Used), "-"))
		}
		if q.OmittedUsers > 0 {
			cli.Note("%s has %s more, for which the reply had no room", q.Name, cli.Counted(q.OmittedUsers, "user", "users"))
		}
	}
}

func percent(share *float64) string {
	if share == nil {
		return "-"
	}
	return queues.Percent(*share)
}
