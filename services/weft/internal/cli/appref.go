package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
)

// AppRef is an application as a user names it: by its id, or by its number alone. The zero value names none.
type AppRef struct {
	id     ids.App
	Number int32
}

// ParseAppRef reads an application's id, or its number.
func ParseAppRef(text string) (AppRef, error) {
	text = strings.TrimSpace(text)
	if number, err := strconv.ParseUint(text, 10, 31); err == nil && number > 0 {
		return AppRef{Number: int32(number)}, nil
	}
	id, err := ids.ParseApp(text)
	if err != nil {
		return AppRef{}, fmt.Errorf("%w; you can also give just its number, such as 7", err)
	}
	return AppRef{id: id}, nil
}

// Resolve asks the cluster for the rest of the id, if only a number was given.
func (r AppRef) Resolve(ctx context.Context, c *client.Client) (ids.App, error) {
	if r.Number == 0 {
		return r.id, nil
	}
	return c.AppID(ctx, r.Number)
}
