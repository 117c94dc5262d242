package api

import (
	"context"

	"github.com/weftrm/weft/services/web/internal/gate"
	"github.com/weftrm/weft/shared/client"
)

func listWindows(ctx context.Context, r *gate.Request, _ none) (any, error) {
	windows, err := r.Cluster.Windows(ctx)
	return map[string][]client.WindowDetail{"windows": windows}, err
}
