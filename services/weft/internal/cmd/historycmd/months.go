package historycmd

import (
	"context"
	"time"

	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/history"
)

const monthOnly = "2006-01"

// sumMonths says where its answer is of another time than was asked for.
func sumMonths(ctx context.Context, c *client.Client, query history.UsageQuery, since, until time.Time) ([]history.Usage, error) {
	from, to := time.Time{}, endOfTime
	if !since.IsZero() {
		var exact bool
		if from, exact = monthAt(since); !exact {
			cli.Note("months are counted whole, so this is from the start of %s in UTC", from.Format(monthOnly))
		}
	}
	if !until.IsZero() && until.Before(endOfTime) {
		var exact bool
		if to, exact = monthAt(until); !exact {
			cli.Note("months are counted whole, so this is up to the end of %s in UTC", to.Format(monthOnly))
			to = to.AddDate(0, 1, 0)
		}
	}
	query.Edges = []time.Time{from, to}
	months, err := c.MonthlyUsage(ctx, query)
	if from.Before(months.Since) {
		cli.Note("the totals by month have nothing from before %s; without --by month, usage sums the records that history still has",
			months.Since.UTC().Format(time.RFC3339))
	}
	return months.Usage, err
}

// monthAt returns the start of the month of UTC that a time is in, and whether the time is that start. The start of
// a month in the time's own zone stands for the same month of UTC, so that 2026-03 means March everywhere.
func monthAt(at time.Time) (start time.Time, exact bool) {
	exact = at.Day() == 1 && at.Equal(midnight(at, 0))
	if !exact {
		at = at.UTC()
	}
	start = time.Date(at.Year(), at.Month(), 1, 0, 0, 0, 0, time.UTC)
	return start, exact || at.Equal(start)
}
