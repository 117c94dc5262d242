package historycmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/history"
	"github.com/weftrm/weft/shared/status"
)

// live is how a list names the status UNDEFINED.
const live = "LIVE"

func historyListCommand(cluster cli.Cluster) *cobra.Command {
	var (
		filter       history.Filter
		statuses     []string
		since, until timeFlag
		limit        int
	)
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List past and live applications, newest first",
		Example: "  weft history list --user ann --status failed,killed --since yesterday",
		Args: func(cmd *cobra.Command, args []string) error {
			if limit < 0 {
				return errors.New("--limit must be 0 or more")
			}
			return cobra.NoArgs(cmd, args)
		},
	}
	flags := cmd.Flags()
	flags.StringVar((*string)(&filter.User), "user", "", "only those of `USER`")
	flags.StringVar(&filter.Queue, "queue", "", "only those in or under `QUEUE`")
	flags.StringVar(&filter.Name, "name", "", "only those whose name contains `TEXT`, ignoring case")
	flags.StringVar(&filter.Tag, "tag", "", "only those with `TAG`")
	flags.StringSliceVar(&statuses, "status", nil, "only these `STATUSES`: live, succeeded, failed, killed, or ended (its master reported neither success nor failure)")
	flags.Var(&since, "since", "only those submitted since `TIME`: "+timeForms)
	flags.Var(&until, "until", "only those submitted before `TIME`")
	flags.StringVar((*string)(&filter.Order), "sort", string(history.Newest), "`ORDER`: newest, name, user, queue, duration, containers or vcore_seconds")
	flags.BoolVar(&filter.Reverse, "reverse", false, "reverse the order")
	flags.IntVar(&limit, "limit", 50, "list at most `N`; 0 is all")
	flags.StringVar(&filter.Page, "page", "", "continue at `PAGE`, which the previous list printed")
	format := cli.FormatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		filter.Since, filter.Until = since.Time, until.Time
		for _, word := range statuses {
			final := status.Final(strings.ToUpper(strings.TrimSpace(word)))
			switch final {
			case live, "RUNNING":
				final = status.Undefined
			case status.Undefined, status.Succeeded, status.Failed, status.Killed, status.Ended:
			default:
				return cli.Usagef("--status must be live, succeeded, failed, killed or ended, not %.80q", word)
			}
			filter.Statuses = append(filter.Statuses, final)
		}
		return cluster.Query(cmd.Context(), func(ctx context.Context, c *client.Client) error {
			answered := explainWait()
			list, err := listHistory(ctx, c, filter, limit)
			answered()
			if err == nil {
				err = format.Print(list, func(t *cli.Table) { layOutSummaries(t, list.Applications) })
			}
			if err == nil && len(list.Applications) == 0 {
				explainNoRows(ctx, c, filter.Queue)
			}
			if err == nil && list.NextPage != "" && !format.JSON {
				cli.Note("there are more; add --page %s, or --limit 0 for all", list.NextPage)
			}
			return err
		})
	}
	return cmd
}

func listHistory(ctx context.Context, c *client.Client, filter history.Filter, limit int) (history.List, error) {
	const mostAtOnce = 1000
	all := history.List{Applications: []history.Summary{}}
	for {
		filter.Limit = mostAtOnce
		if limit > 0 {
			filter.Limit = int32(min(limit-len(all.Applications), mostAtOnce))
		}
		page, err := c.ListHistory(ctx, filter)
		all.Applications, all.NextPage, filter.Page = append(all.Applications, page.Applications...), page.NextPage, page.NextPage
		if err != nil || page.NextPage == "" || len(all.Applications) == limit {
			return all, err
		}
	}
}

func layOutSummaries(t *cli.Table, summaries []history.Summary) {
	t.Row("ID", "USER", "QUEUE", "STATUS", "SUBMITTED", "TOOK", "CONTAINERS", "FAILED", "VCORE-HOURS", "NAME")
	for _, s := range summaries {
		a, start, verdict, took := s.Application, new(history.ApplicationStartData), status.Final(live), ""
		if a.Start != nil {
			start = a.Start
		}
		if a.Finish != nil {
			verdict = a.Finish.FinalStatus
		}
		if a.Start != nil && a.Finish != nil {
			took = a.Finish.FinishedAt.Sub(start.StartedAt).Round(100 * time.Millisecond).String()
		}
		now := cmp.Or(s.SoFar, &history.SoFar{Queue: a.Queue(), VCoreSeconds: s.Totals.VCoreSeconds})
		t.Row(a.ID, start.User, now.Queue, verdict, start.StartedAt, took, s.Totals.Containers, s.Totals.Failed, fmt.Sprintf("%.3f", now.VCoreSeconds/3600), start.Name)
	}
}
