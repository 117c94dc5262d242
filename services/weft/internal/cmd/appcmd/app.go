// Package appcmd has `weft app` and `weft logs`. The subcommands that read a batch are in runcmd.
package appcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/services/weft/internal/cmd/runcmd"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

// Command returns `weft app`.
func Command(cluster cli.Cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "app",
		Short: "List, inspect, wait for and kill applications",
		Example: `  weft app list
  weft app show 7`,
	}
	cmd.AddCommand(appListCommand(cluster), appShowCommand(cluster), appWaitCommand(cluster), appWhyCommand(cluster),
		appMoveCommand(cluster), appPriorityCommand(cluster), appKillCommand(cluster), appFailAttemptCommand(cluster))
	cmd.AddCommand(runcmd.AttachCommand(cluster), runcmd.TasksCommand(cluster), runcmd.FetchCommand(cluster))
	return cmd
}

// userFlag refuses an empty name, which a script's unset variable gives, and which would pass for no flag.
type userFlag struct{ name ids.User }

func (*userFlag) Type() string { return "name" }

func (f *userFlag) String() string { return string(f.name) }

func (f *userFlag) Set(text string) error {
	if strings.TrimSpace(text) == "" {
		return errors.New("give a user's name")
	}
	if f.name != "" && f.name != ids.User(text) {
		return errors.New("give only one user")
	}
	f.name = ids.User(text)
	return nil
}

func appListCommand(cluster cli.Cluster) *cobra.Command {
	var (
		mine bool
		user userFlag
	)
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List waiting, running and recently ended applications",
		Example: "  weft app list --mine",
		Args:    cobra.NoArgs,
	}
	cmd.Flags().BoolVar(&mine, "mine", false, "list only yours")
	cmd.Flags().Var(&user, "user", "list only those of `USER`")
	cmd.MarkFlagsMutuallyExclusive("mine", "user")
	format := cli.FormatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return cluster.Use(cmd.Context(), func(ctx context.Context, c *client.Client) error {
			apps, err := c.Apps(ctx)
			if err != nil {
				return err
			}
			if mine {
				user.name = c.User()
			}
			apps = slices.DeleteFunc(apps, func(a client.AppSummary) bool { return user.name != "" && a.User != user.name })
			return format.Print(apps, func(t *cli.Table) { layOutApps(t, apps) })
		})
	}
	return cmd
}

// layOutApps has a last column only if some stage of a pipeline waits or has failed.
func layOutApps(t *cli.Table, apps []client.AppSummary) {
	heading, blank := "", ""
	if slices.ContainsFunc(apps, func(a client.AppSummary) bool { return stageNote(a) != "" }) {
		heading, blank = "WHY", "-"
	}
	t.Row("ID", "USER", "QUEUE", "STATE", "FINAL STATUS", "RUNNING", "PENDING", "SUBMITTED", "NAME", heading)
	for _, a := range apps {
		t.Row(a.ID, a.User, a.Queue, a.State, a.FinalStatus, a.Running, a.Pending, a.SubmittedAt, a.Name, cmp.Or(stageNote(a), blank))
	}
}

func stageNote(a client.AppSummary) string {
	if unmet := cli.Unmet(a); len(unmet) > 0 {
		return "waits for " + cli.DescribeDependencies(unmet)
	} else if len(a.Dependencies) > 0 && a.FinalStatus == status.Failed {
		return a.Diagnostics
	}
	return ""
}

func appWaitCommand(cluster cli.Cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "wait ID",
		Short:   "Wait for an application to end; exit with 0 only if it succeeded",
		Example: "  weft app wait 7",
	}
	format := cli.FormatFlag(cmd)
	cluster.UseApp(cmd, func(ctx context.Context, c *client.Client, id ids.App) error {
		if app, err := c.App(ctx, id); err != nil {
			return err
		} else if unmet := cli.Unmet(app.AppSummary); len(unmet) > 0 {
			cli.Note("%s waits for %s", id, cli.DescribeDependencies(unmet))
		}
		app, err := awaitEnd(ctx, c, id, format)
		if err != nil {
			return err
		}
		return cli.Verdict(app.ID, app.FinalStatus, app.Diagnostics)
	})
	return cmd
}

func awaitEnd(ctx context.Context, c *client.Client, id ids.App, format *cli.Format) (*client.App, error) {
	app, err := c.Wait(ctx, id)
	if err != nil {
		return nil, err
	}
	return app, format.Print(app, func(t *cli.Table) { t.Row(app.ID, app.FinalStatus) })
}

func appFailAttemptCommand(cluster cli.Cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "fail-attempt ID",
		Short:   "Fail an application's current attempt, as if its master had crashed",
		Example: "  weft app fail-attempt 7",
	}
	cluster.UseApp(cmd, func(ctx context.Context, c *client.Client, id ids.App) error {
		app, err := c.App(ctx, id)
		if err != nil {
			return err
		}
		if app.FinalStatus != status.Undefined {
			return fmt.Errorf("%s has no attempt to fail: it has ended as %s", id, app.FinalStatus)
		}
		if len(app.Attempts) == 0 || app.Attempts[len(app.Attempts)-1].State == status.AttemptFailed {
			return fmt.Errorf("%s is between attempts; try again when the next has begun", id)
		}
		current := app.Attempts[len(app.Attempts)-1].ID
		if err := c.FailAttempt(ctx, current, "failed with weft app fail-attempt"); err != nil {
			return err
		}
		fmt.Fprintln(os.Stderr, "failed", current)
		return nil
	})
	return cmd
}
