package servecmd

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
)

// checkServices reports on the cluster's services, and fails if one does not work.
func checkServices(ctx context.Context, cluster cli.Cluster, format *cli.Format) error {
	return cluster.Use(ctx, func(ctx context.Context, c *client.Client) error {
		ctx, cancel := context.WithTimeout(ctx, 2*healthTime)
		defer cancel()
		services, err := c.Health(ctx)
		if errors.Is(err, apierr.Unavailable) || errors.Is(err, context.DeadlineExceeded) {
			return fmt.Errorf("clientapi or NATS does not answer, so the other services cannot be checked: %w", err)
		} else if err != nil {
			return err
		}
		var broken []string
		for _, s := range services {
			if s.State == client.ServiceDown || s.State == client.ServiceHung {
				broken = append(broken, s.Name+" is "+strings.ToLower(string(s.State)))
			}
		}
		err = format.Print(services, func(t *cli.Table) {
			t.Row("SERVICE", "STATE", "EFFECT")
			for _, s := range services {
				t.Row(s.Name, s.State, s.Effect)
			}
		})
		if err == nil && len(broken) > 0 {
			err = errors.New(strings.Join(broken, ", "))
		}
		return err
	})
}
