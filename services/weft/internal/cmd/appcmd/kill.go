package appcmd

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

const killsAtOnce = 32

func appKillCommand(cluster cli.Cluster) *cobra.Command {
	var user userFlag
	cmd := &cobra.Command{
		Use:   "kill ID | --user USER",
		Short: "Kill an application, or all of a user's",
		Long:  "Kill an application, and wait until its containers have stopped.",
		Example: `  weft app kill 7
  weft app kill --user ann`,
	}
	cmd.Flags().Var(&user, "user", "kill and list every live application of `USER`, who can still submit more; exit with 1 if any cannot be killed")
	format := cli.FormatFlag(cmd)
	cluster.UseApp(cmd, func(ctx context.Context, c *client.Client, id ids.App) error {
		if err := c.Kill(ctx, id); err != nil {
			return err
		}
		_, err := awaitEnd(ctx, c, id, format)
		return err
	})
	oneID, killOne := cmd.Args, cmd.RunE
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		switch {
		case user.name == "":
			return oneID(cmd, args)
		case len(args) > 0:
			return errors.New("give an application id or --user, not both")
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if user.name == "" {
			return killOne(cmd, args)
		}
		return cluster.Use(cmd.Context(), func(ctx context.Context, c *client.Client) error { return killUser(ctx, c, user.name, format) })
	}
	return cmd
}

// killUser prints what it has killed before it waits, so that an interrupted wait hides nothing.
func killUser(ctx context.Context, c *client.Client, user ids.User, format *cli.Format) error {
	apps, err := c.Apps(ctx) // all pages before any kill
	if err != nil {
		return err
	}
	apps = slices.DeleteFunc(apps, func(a client.AppSummary) bool { return a.User != user || a.State.Ended() })
	if len(apps) == 0 {
		cli.Note("%.80q has no live application", user)
	}
	killed, failed := []client.AppSummary{}, 0
	for i, err := range killAll(ctx, c, apps) {
		switch app := apps[i]; {
		case err != nil:
			cli.Note("cannot kill %s: %s", app.ID, cli.Message(err))
			failed++
		case app.FinalStatus == status.Killed:
			killed = append(killed, app)
		}
	}
	err = format.Print(killed, func(t *cli.Table) {
		for _, app := range killed {
			t.Row(app.ID, app.FinalStatus, app.Name)
		}
	})
	if err != nil {
		return err
	}
	for _, app := range killed {
		if _, err := c.Wait(ctx, app.ID); err != nil && !errors.Is(err, apierr.NotFound) { // only one that has ended is forgotten
			return err
		}
	}
	if failed > 0 {
		return fmt.Errorf("%d of the %s of %s could not be killed", failed, cli.Counted(len(apps), "live application", "live applications"), user)
	}
	return nil
}

// killAll returns an error or nil for each application, and puts in its place a report from after the kill.
func killAll(ctx context.Context, c *client.Client, apps []client.AppSummary) []error {
	var kills errgroup.Group
	kills.SetLimit(killsAtOnce)
	errs := make([]error, len(apps))
	for i := range apps {
		kills.Go(func() error {
			errs[i] = killAndReport(ctx, c, &apps[i])
			return nil
		})
	}
	_ = kills.Wait() // each error is in errs
	return errs
}

// killAndReport reads the verdict, since a kill also succeeds for an application that has just ended by itself.
func killAndReport(ctx context.Context, c *client.Client, app *client.AppSummary) error {
	err := c.Kill(ctx, app.ID)
	if errors.Is(err, apierr.NotFound) { // it has ended since the list, and been forgotten
		return nil
	} else if err != nil {
		return err
	}
	if after, err := c.App(ctx, app.ID); err == nil {
		*app = after.AppSummary
	} else if app.FinalStatus == status.Undefined { // the kill was accepted, which is all that is known
		app.FinalStatus = status.Killed
	}
	return nil
}
