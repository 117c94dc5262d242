package historycmd

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/history"
)

// daysAtOnce is the most periods that a request may have.
const daysAtOnce = 2000

var endOfTime = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

func historyUsageCommand(cluster cli.Cluster) *cobra.Command {
	var (
		query        history.UsageQuery
		by           []string
		since, until timeFlag
		asCSV        bool
	)
	cmd := &cobra.Command{
		Use:   "usage",
		Short: "Sum what containers have held and used, by user, group, queue, day or month",
		Long: `Sum each container's size, times the time for which it was held. One that still runs counts up to now, and one
that runs past the end of a day or a month counts for both. What it used of its size counts when it ends.

Days are those of this machine's time zone, or of TZ. Months are those of UTC. Only sums by month outlast
history's records.

A user who is in several groups counts once, in a row that names them all, so rows always add up.`,
		Example: `  weft history usage --since 7d
  weft history usage --by day,queue --since 2026-03-01 --until 2026-04-01 --csv
  weft history usage --by month,group --since 2026-01`,
		Args: cobra.NoArgs,
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&by, "by", []string{"user"}, "the `keys` that get rows of their own: any of month or day, group, user and queue")
	flags.StringVar((*string)(&query.User), "user", "", "only those of the user with this `name`")
	flags.StringVar(&query.Group, "group", "", "only those of users who were in the group with this `name`")
	flags.StringVar(&query.Queue, "queue", "", "only those in the queue with this `name`, or beneath it")
	flags.Var(&since, "since", "from "+timeForms+" (default: the start of history)")
	flags.Var(&until, "until", "up to such a time (default: now)")
	flags.BoolVar(&asCSV, "csv", false, "print CSV")
	format := cli.FormatFlag(cmd)
	cmd.MarkFlagsMutuallyExclusive("csv", "json")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		keys, err := usageKeys(by)
		if err != nil {
			return err
		}
		if !until.IsZero() && until.Before(since.Time) {
			return cli.Usagef("--until is before --since")
		}
		query.ByGroup, query.ByUser, query.ByQueue = slices.Contains(keys, "group"), slices.Contains(keys, "user"), slices.Contains(keys, "queue")
		query.Group = strings.TrimPrefix(query.Group, "@") // as a queue file writes it
		return cluster.Query(cmd.Context(), func(ctx context.Context, c *client.Client) error {
			answered := explainWait()
			sums, err := sumUsage(ctx, c, query, since.Time, until.Time, keys)
			answered()
			if err != nil {
				return err
			}
			rows := usageRows(keys, sums)
			if len(rows) == 0 {
				explainNoRows(ctx, c, query.Queue)
			}
			if asCSV {
				return writeUsageCSV(keys, rows)
			}
			return format.Print(rows, func(t *cli.Table) { layOutSums(t, keys, rows) })
		})
	}
	return cmd
}

// usageKeys returns them in the order of [usageRow].
func usageKeys(given []string) ([]string, error) {
	keys := []string{"month", "day", "group", "user", "queue"}
	for i, key := range given {
		given[i] = strings.ToLower(strings.TrimSpace(key))
		if !slices.Contains(keys, given[i]) {
			return nil, cli.Usagef("--by takes month, day, group, user and queue, not %.80q", key)
		}
	}
	if slices.Contains(given, "month") && slices.Contains(given, "day") {
		return nil, cli.Usagef("--by takes month or day, not both: months are those of UTC, and days those of this machine")
	}
	return slices.DeleteFunc(keys, func(key string) bool { return !slices.Contains(given, key) }), nil
}

func sumUsage(ctx context.Context, c *client.Client, query history.UsageQuery, since, until time.Time, keys []string) ([]history.Usage, error) {
	if slices.Contains(keys, "month") {
		return sumMonths(ctx, c, query, since, until)
	}
	// The cluster cuts these to the start of history, and to its own now.
	whole := query
	whole.Edges = []time.Time{since, cmp.Or(until, endOfTime)}
	sums, err := c.HistoryUsage(ctx, whole)
	if slices.Contains(keys, "day") && len(sums) > 0 {
		cli.WarnOfZone()
		query.Edges = []time.Time{sums[0].From.Local()}
		for day := midnight(query.Edges[0], 1); day.Before(sums[0].To); day = midnight(day, 1) {
			query.Edges = append(query.Edges, day)
		}
		query.Edges = append(query.Edges, whole.Edges[1])
		sums, err = sumPeriods(ctx, c.HistoryUsage, query)
	}
	return sums, err
}

// sumPeriods asks as seldom as it can, since each request costs the cluster all the history that follows its first edge.
func sumPeriods(ctx context.Context, ask func(context.Context, history.UsageQuery) ([]history.Usage, error), query history.UsageQuery) ([]history.Usage, error) {
	periods := len(query.Edges) - 1
	if periods <= daysAtOnce {
		if sums, err := ask(ctx, query); periods == 1 || !errors.Is(err, apierr.Limit) {
			return sums, err
		}
	}
	early, late := query, query
	early.Edges, late.Edges = query.Edges[:periods/2+1], query.Edges[periods/2:]
	sums, err := sumPeriods(ctx, ask, early)
	if err != nil {
		return nil, err
	}
	rest, err := sumPeriods(ctx, ask, late)
	return append(sums, rest...), err
}
