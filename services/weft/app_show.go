package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

// whyPatience keeps `app show`, which otherwise needs no scheduler, from waiting for one.
const whyPatience = time.Second

func appShowCommand(cluster cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "show ID",
		Short:   "Show an application, with its usage, attempts and open asks",
		Example: "  weft app show " + exampleApp,
	}
	format := formatFlag(cmd)
	cluster.useApp(cmd, func(ctx context.Context, c *client.Client, id ids.App) error {
		app, err := c.App(ctx, id)
		if err != nil {
			return err
		}
		if app.State == status.AppAccepted {
			explainMaster(ctx, c, app)
		}
		return format.print(app, func(t *table) { layOutApp(t, app) })
	})
	return cmd
}

// explainMaster adds to the diagnostics why the application's master waits, if it does.
func explainMaster(ctx context.Context, c *client.Client, app *client.App) {
	ctx, cancel := context.WithTimeout(ctx, whyPatience)
	defer cancel()
	why, err := c.Why(ctx, app.ID)
	if err != nil || len(why.Waits) == 0 || why.Waits[0].Ask != 0 {
		return
	}
	if app.Diagnostics != "" {
		app.Diagnostics += "; "
	}
	app.Diagnostics += "its master is waiting: " + why.Waits[0].Reason
}

func layOutApp(t *table, app *client.App) {
	t.row("Id", app.ID)
	t.field("Name", app.Name)
	t.field("Type", app.Type)
	t.row("User", app.User)
	t.row("Queue", app.Queue)
	t.row("Priority", app.Priority)
	t.field("Tags", strings.Join(app.Tags, ", "))
	t.row("State", app.State)
	t.row("Final status", app.FinalStatus)
	t.field("Diagnostics", app.Diagnostics)
	t.field("Waiting for the store", app.StorageWait)
	t.row("Submitted", app.SubmittedAt)
	t.field("Started", clock(app.StartedAt))
	t.field("Finished", clock(app.FinishedAt))
	layOutUsage(t, app)
	t.row()
	t.row("ATTEMPT", "STATE", "NODE", "LINK", "DIAGNOSTICS")
	for _, a := range app.Attempts {
		t.row(a.ID, a.State, a.Node, a.TrackingURL, a.Diagnostics)
	}
	if len(app.OpenAsks) > 0 {
		t.row()
		t.row("OPEN ASK", "PRIORITY", "COUNT", "PENDING", "SIZE")
		for _, ask := range app.OpenAsks {
			t.row(ask.ID, ask.Priority, ask.Count, ask.Pending, ask.Resources)
		}
	}
	if len(app.Reservations) > 0 {
		t.row()
		t.row("RESERVED ON", "ASK", "SIZE", "PREEMPTING")
		for _, r := range app.Reservations {
			t.row(r.Node, r.Ask, r.Resources, r.Preempting)
		}
	}
}

func layOutUsage(t *table, app *client.App) {
	u := app.Usage
	if ms := app.FirstGrantMillis; ms != nil {
		t.row("First grant", fmt.Sprint(time.Duration(*ms)*time.Millisecond, " after the first ask"))
	}
	if !app.State.Ended() {
		t.row("Containers", fmt.Sprintf("%d running, %d pending", app.Running, app.Pending))
		t.row("Used", app.Used)
		t.row("Share", fmt.Sprintf("%.1f%% of its queue, %.1f%% of the cluster", 100*u.QueueShare, 100*u.ClusterShare))
		t.field("Pending", unlessZero(u.Pending))
		t.field("Reserved", unlessZero(u.Reserved))
		t.field("Opportunistic", unlessZero(u.Opportunistic))
		t.row("Headroom", app.Headroom)
		if list := app.Blacklist; len(list.Hosts)+len(list.Racks) > 0 {
			t.row("Blacklist", fmt.Sprintf("nodes %v, racks %v", list.Hosts, list.Racks))
		}
		t.row("Id ceiling", app.IDCeiling)
	}
	if u.PreemptedContainers > 0 {
		t.row("Preempted", fmt.Sprintf("%d of its containers (%s)", u.PreemptedContainers, u.Preempted))
	}
	if u.ReReservations > 0 {
		t.row("Re-reservations", u.ReReservations)
	}
	t.field("Asked for hosts", placements(u.Locality, status.LocalityNode))
	t.field("Asked for racks", placements(u.Locality, status.LocalityRack))
	t.row("Consumed", fmt.Sprintf("%.0f MiB-seconds, %.1f vcore-seconds", u.MemoryMiBSeconds, u.VCoreSeconds))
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
