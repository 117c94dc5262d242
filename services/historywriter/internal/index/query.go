package index

import (
	"context"
	"database/sql"
	"encoding/base64"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

// fullPage is the size in bytes at which a page takes no further item.
const fullPage = 768 << 10

// conditions is a WHERE clause. What users wrote is only ever in its arguments.
type conditions struct {
	terms []string
	args  []any
}

// and leaves the receiver as it is.
func (c conditions) and(term string, args ...any) conditions {
	return conditions{append(slices.Clip(c.terms), term), append(slices.Clip(c.args), args...)}
}

func (c conditions) String() string {
	return " WHERE " + strings.Join(append([]string{"1"}, c.terms...), " AND ")
}

func ofApp(app ids.App) conditions {
	return conditions{}.and("cluster = ? AND app = ?", app.Cluster, app.Number)
}

// A page is the sort key of the item before it, so it means the same to every copy of the index.
func pageOf(key any) string {
	text, _ := json.Marshal(key) // it has only numbers and strings
	return base64.RawURLEncoding.EncodeToString(text)
}

var errPage = apierr.New(apierr.Invalid, "page", "is not a page of this list; give one that the same query returned, in the same order and direction")

func parsePage(page string, key any) error {
	text, err := base64.RawURLEncoding.DecodeString(page)
	if err != nil || json.Unmarshal(text, key) != nil || pageOf(key) != page {
		return errPage
	}
	return nil
}

// summary returns nil if there is no such application.
func summary(ctx context.Context, tx *sql.Tx, app ids.App) (*weftv1.HistorySummary, error) {
	var sums totals
	where := ofApp(app)
	if err := tx.QueryRowContext(ctx, `SELECT totals FROM apps`+where.String(), where.args...).Scan(&sums); errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	} else if err != nil {
		return nil, unreadable(err)
	}
	where = where.and("kind = ?", application)
	t, err := scanThing(tx.QueryRowContext(ctx, `SELECT `+thingColumns+` FROM things`+where.String(), where.args...))
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return nil, err
	}
	return &weftv1.HistorySummary{Id: app.String(), Application: t.asApplication(), Totals: sums.proto()}, nil
}
