package historycmd

import (
	"cmp"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weftrm/weft/services/internal/system/lazyregexp"
	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/history"
)

// daysAtOnce is the most periods that a request may have.
const daysAtOnce = 2000

// usageRow has only the keys that it is grouped by.
type usageRow struct {
	Day   *string `json:"day,omitempty"`
	User  *string `json:"user,omitempty"`
	Queue *string `json:"queue,omitempty"`

	VCoreSeconds     float64 `json:"vcore_seconds"`
	MemoryMiBSeconds float64 `json:"memory_mib_seconds"`
	GPUSeconds       float64 `json:"gpu_seconds"`
	ContainerSeconds float64 `json:"container_seconds"`
}

func historyUsageCommand(cluster cli.Cluster) *cobra.Command {
	var (
		query        history.UsageQuery
		by           []string
		since, until timeFlag
		asCSV        bool
	)
	cmd := &cobra.Command{
		Use:   "usage",
		Short: "Sum what containers have held, by user, queue or day",
		Long: `Sum each container's size, times the time for which it was held. One that still runs counts up to now, and one
that runs past midnight counts for both days. Days are those of this machine's time zone, or of TZ.`,
		Example: "  weft history usage --since 7d\n  weft history usage --by day,queue --since 2026-03-01 --until 2026-04-01 --csv",
		Args:    cobra.NoArgs,
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&by, "by", []string{"user"}, "the `keys` that get rows of their own: any of day, user and queue")
	flags.StringVar((*string)(&query.User), "user", "", "only those of the user with this `name`")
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
		query.ByUser, query.ByQueue = slices.Contains(keys, "user"), slices.Contains(keys, "queue")
		return cluster.Query(cmd.Context(), func(ctx context.Context, c *client.Client) error {
			answered := explainWait()
			rows, err := sumUsage(ctx, c, query, since.Time, until.Time, slices.Contains(keys, "day"))
			answered()
			if err != nil {
				return err
			}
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
	keys := []string{"day", "user", "queue"}
	for i, key := range given {
		given[i] = strings.ToLower(strings.TrimSpace(key))
		if !slices.Contains(keys, given[i]) {
			return nil, cli.Usagef("--by takes day, user and queue, not %.80q", key)
		}
	}
	return slices.DeleteFunc(keys, func(key string) bool { return !slices.Contains(given, key) }), nil
}

func sumUsage(ctx context.Context, c *client.Client, query history.UsageQuery, since, until time.Time, byDay bool) ([]usageRow, error) {
	// The cluster cuts these to the start of history, and to its own now.
	whole := query
	whole.Edges = []time.Time{since, cmp.Or(until, time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC))}
	sums, err := c.HistoryUsage(ctx, whole)
	if byDay && len(sums) > 0 {
		warnOfZone()
		query.Edges = []time.Time{sums[0].From.Local()}
		for day := midnight(query.Edges[0], 1); day.Before(sums[0].To); day = midnight(day, 1) {
			query.Edges = append(query.Edges, day)
		}
		query.Edges = append(query.Edges, whole.Edges[1])
		sums, err = sumPeriods(ctx, c.HistoryUsage, query)
	}
	rows := []usageRow{}
	for _, sum := range sums {
		row := usageRow{VCoreSeconds: sum.VCoreSeconds, MemoryMiBSeconds: sum.MemoryMiBSeconds, GPUSeconds: sum.GPUSeconds, ContainerSeconds: sum.ContainerSeconds}
		if byDay {
			row.Day = new(sum.From.Local().Format(time.DateOnly))
		}
		if query.ByUser {
			row.User = new(string(sum.User))
		}
		if query.ByQueue {
			row.Queue = &sum.Queue
		}
		rows = append(rows, row)
	}
	return rows, err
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

// keys passes each name through a function.
func (r usageRow) keys(name func(string) string) (cells []string) {
	if r.Day != nil {
		cells = append(cells, *r.Day)
	}
	for _, key := range []*string{r.User, r.Queue} {
		if key != nil {
			cells = append(cells, name(*key))
		}
	}
	return cells
}

func layOutSums(t *cli.Table, keys []string, rows []usageRow) {
	line := func(texts []string, rest ...any) {
		var cells []any
		for _, text := range texts {
			cells = append(cells, text)
		}
		t.Row(append(cells, rest...)...)
	}
	line(strings.Fields(strings.ToUpper(strings.Join(keys, " "))), "VCORE-HOURS", "GIB-HOURS", "GPU-HOURS", "CONTAINER-HOURS")
	hours := func(seconds float64) string { return fmt.Sprintf("%.3f", seconds/3600) }
	for _, r := range rows {
		line(r.keys(func(name string) string { return cmp.Or(name, "(unknown)") }),
			hours(r.VCoreSeconds), hours(r.MemoryMiBSeconds/1024), hours(r.GPUSeconds), hours(r.ContainerSeconds))
	}
}

func writeUsageCSV(keys []string, rows []usageRow) error {
	records := [][]string{append(keys, "vcore_seconds", "memory_mib_seconds", "gpu_seconds", "container_seconds")}
	for _, r := range rows {
		record := r.keys(asText)
		for _, seconds := range []float64{r.VCoreSeconds, r.MemoryMiBSeconds, r.GPUSeconds, r.ContainerSeconds} {
			record = append(record, strconv.FormatFloat(seconds, 'f', 3, 64))
		}
		records = append(records, record)
	}
	return csv.NewWriter(os.Stdout).WriteAll(records)
}

// notText matches what a spreadsheet would take for a formula, a number, a truth or a date.
var notText = lazyregexp.New(`(?i)^(\PL|(true|false)$|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-./, ]*\d[-./, \d]*$)`)

// asText marks a name as text for a spreadsheet, if it needs that. To undo it, drop one leading apostrophe.
func asText(name string) string {
	if notText.MatchString(name) {
		return "'" + name
	}
	return name
}
