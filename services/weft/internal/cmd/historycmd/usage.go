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
		Short: "Total resource usage by user, group, queue, day or month",
		Long: `Total the resources that containers held (size times duration), and how much of that they used. Running containers
count up to now; their actual use is added when they end.

Days follow your time zone, and months follow UTC. Only monthly totals outlive history's records. A user in several
groups counts once, in a row that names them all.`,
		Example: "  weft history usage --by day,queue --since 2026-03-01 --csv",
		Args:    cobra.NoArgs,
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&by, "by", []string{"user"}, "group the rows by `KEYS`: month or day, group, user, queue")
	flags.StringVar((*string)(&query.User), "user", "", "count only `USER`")
	flags.StringVar(&query.Group, "group", "", "count only users who were in `GROUP`")
	flags.StringVar(&query.Queue, "queue", "", "count only work in or under `QUEUE`")
	flags.Var(&since, "since", "count from `TIME`: "+timeForms)
	flags.Var(&until, "until", "count up to `TIME` (default: now)")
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
