package appcmd

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

// whyPatience keeps `app show`, which otherwise needs no scheduler, from waiting for one.
const whyPatience = time.Second

func appShowCommand(cluster cli.Cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "show ID",
		Short:   "Show an application's state, resources and attempts",
		Example: "  weft app show 7",
	}
	format := cli.FormatFlag(cmd)
	cluster.UseApp(cmd, func(ctx context.Context, c *client.Client, id ids.App) error {
		app, err := c.App(ctx, id)
		if err != nil {
			return err
		}
		shown := shownApp{App: app}
		if app.State == status.AppAccepted || app.Pending > 0 || len(app.WaitsFor) > 0 {
			shown.explain(ctx, c)
		}
		return format.Print(shown, func(t *cli.Table) { layOutApp(t, shown) })
	})
	return cmd
}

// shownApp is an application with what only the scheduler knows of it.
type shownApp struct {
	*client.App
	LatestStart time.Time `json:"latest_start,omitzero"` // of what it waits for first

	dependencyWait string // in the scheduler's words, which name a task
}

// explain adds by when it will start and, to the diagnostics, why its master waits. That of a batch has no
// ask of its own, and waits only with the whole application.
func (app *shownApp) explain(ctx context.Context, c *client.Client) {
	ctx, cancel := context.WithTimeout(ctx, whyPatience)
	defer cancel()
	why, err := c.Why(ctx, app.ID)
	if err != nil || len(why.Waits) == 0 {
		return
	}
	app.LatestStart = why.Waits[0].LatestStart
	if i := slices.IndexFunc(why.Waits, func(w client.Wait) bool { return w.Cause == status.WaitDependency }); i >= 0 {
		app.dependencyWait = strings.TrimPrefix(why.Waits[i].Reason, "it waits for ")
		return
	}
	if app.State != status.AppAccepted || why.Waits[0].Ask != 0 && why.Waits[0].Cause != status.WaitMaxApps {
		return
	}
	if app.Diagnostics != "" {
		app.Diagnostics += "; "
	}
	app.Diagnostics += "its master is waiting: " + why.Waits[0].Reason
}

func (app *shownApp) waitsFor() string {
	return cmp.Or(app.dependencyWait, cli.DescribeDependencies(cli.Unmet(app.AppSummary)))
}

func layOutApp(t *cli.Table, app shownApp) {
	t.Row("Id", app.ID)
	t.Field("Name", app.Name)
	t.Field("Type", app.Type)
	t.Row("User", app.User)
	t.Row("Queue", app.Queue)
	t.Row("Priority", describePriority(app.App))
	t.Field("Tags", strings.Join(app.Tags, ", "))
	t.Row("State", app.State)
	t.Row("Final status", app.FinalStatus)
	t.Field("Diagnostics", app.Diagnostics)
	t.Field("Waiting for storage", app.StorageWait)
	t.Row("Submitted", app.SubmittedAt)
	t.Field("Begin time", cli.Clock(app.BeginAt))
	t.Field("After", cli.DescribeDependencies(app.Dependencies))
	t.Field("Waits for", app.waitsFor())
	t.Field("Started", cli.Clock(app.StartedAt))
	t.Field("Finished", cli.Clock(app.FinishedAt))
	if !app.LatestStart.IsZero() {
		t.Row("Starts by", app.LatestStart)
	}
	layOutUsage(t, app.App)
	t.Row()
	t.Row("ATTEMPT", "STATE", "NODE", "LINK", "DIAGNOSTICS")
	for _, a := range app.Attempts {
		t.Row(a.ID, a.State, a.Node, a.TrackingURL, a.Diagnostics)
	}
	if len(app.OpenAsks) > 0 {
		t.Row()
		t.Row("OPEN ASK", "PRIORITY", "COUNT", "PENDING", "SIZE")
		for _, ask := range app.OpenAsks {
			t.Row(ask.ID, ask.Priority, ask.Count, ask.Pending, ask.Resources)
		}
	}
	if len(app.Reservations) > 0 {
		t.Row()
		t.Row("RESERVED ON", "ASK", "SIZE", "PREEMPTING")
		for _, r := range app.Reservations {
			t.Row(r.Node, r.Ask, r.Resources, r.Preempting)
		}
	}
}

func layOutUsage(t *cli.Table, app *client.App) {
	u := app.Usage
	if ms := app.FirstGrantMillis; ms != nil {
		t.Row("First container", fmt.Sprint(time.Duration(*ms)*time.Millisecond, " after it was asked for"))
	}
	if !app.State.Ended() {
		t.Row("Containers", fmt.Sprintf("%d running, %d pending", app.Running, app.Pending))
		t.Row("Used", app.Used)
		t.Row("Share", fmt.Sprintf("%.1f%% of its queue, %.1f%% of the cluster", 100*u.QueueShare, 100*u.ClusterShare))
		t.Field("Pending", cli.UnlessZero(u.Pending))
		t.Field("Reserved", cli.UnlessZero(u.Reserved))
		t.Field("Opportunistic", cli.UnlessZero(u.Opportunistic))
		t.Row("Could get now", app.Headroom)
		if list := app.Blacklist; len(list.Hosts)+len(list.Racks) > 0 {
			t.Row("Blacklist", fmt.Sprintf("nodes %v, racks %v", list.Hosts, list.Racks))
		}
	}
	if u.PreemptedContainers > 0 {
		t.Row("Preempted", fmt.Sprintf("%d of its containers (%s)", u.PreemptedContainers, u.Preempted))
	}
	if u.SuccessorContainers > 0 {
		t.Row("Queued ahead", fmt.Sprintf("%d of its containers were queued on a node, to start as soon as another ended", u.SuccessorContainers))
	}
	if u.ReReservations > 0 {
		t.Row("Reservations lost", u.ReReservations)
	}
	t.Field("Asked for hosts", placements(u.Locality, status.LocalityNode))
	t.Field("Asked for racks", placements(u.Locality, status.LocalityRack))
	t.Row("Consumed", fmt.Sprintf("%.0f MiB-seconds, %.1f vcore-seconds", u.MemoryMiBSeconds, u.VCoreSeconds))
}

// placements says where the containers went whose asks named one kind of place.
func placements(counts []client.LocalityCount, asked status.Locality) string {
	where := map[status.Locality]string{status.LocalityNode: "on a named host", status.LocalityRack: "in a wanted rack", status.LocalityAny: "elsewhere"}
	var parts []string
	for _, c := range counts {
		if c.Asked == asked {
			parts = append(parts, fmt.Sprint(c.Containers, " ", where[c.Got]))
		}
	}
	return strings.Join(parts, ", ")
}
