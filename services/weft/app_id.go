package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
)

// appRef is an application as a user names it: by its id, or by its number alone. The zero value names none.
type appRef struct {
	id     ids.App
	number int32
}

func parseAppRef(text string) (appRef, error) {
	text = strings.TrimSpace(text)
	if number, err := strconv.ParseUint(text, 10, 31); err == nil && number > 0 {
		return appRef{number: int32(number)}, nil
	}
	id, err := ids.ParseApp(text)
	if err != nil {
		return appRef{}, fmt.Errorf("%w; its number alone, such as 7, will do too", err)
	}
	return appRef{id: id}, nil
}

// resolve asks the cluster for the rest of the id, if only a number was given.
func (r appRef) resolve(ctx context.Context, c *client.Client) (ids.App, error) {
	if r.number == 0 {
		return r.id, nil
	}
	return c.AppID(ctx, r.number)
}
