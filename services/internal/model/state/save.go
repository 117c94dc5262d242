package state

import (
	"maps"
	"slices"
	"time"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
)

// Save returns the state as a snapshot holds it. The two share memory, so encode it before the next event.
func (s *State) Save() *journalpb.SavedState {
	saved := &journalpb.SavedState{
		TimeNs: int64(s.Now.Engine), WallMs: saveTime(s.Now.Wall), Epoch: s.Epoch, Cluster: s.Cluster, Full: s.Full,
		Resources: s.Resources, Config: s.Config, ConfigVersion: s.ConfigVersion,
		LastReservation: uint64(s.LastReservation), LastApp: int32(s.LastApp), FailedApps: s.FailedApps, KilledApps: s.KilledApps,
		UnusedNumbers: int32(s.LastApp) - int32(s.Arrivals),
		LastTurn:      uint64(s.LastTurn), PastUseAtNs: int64(s.PastUseStepped), PastUsePeriodNs: int64(s.PastUsePeriod),
	}
	for _, role := range slices.Sorted(maps.Keys(s.Terms)) {
		saved.Terms = append(saved.Terms, &journalpb.TermStarted{Role: role, Term: uint64(s.Terms[role])})
	}
	for _, p := range s.Partitions {
		saved.Partitions = append(saved.Partitions, p.Name)
	}
	saved.PastEpochs = convert(s.PastEpochs, func(e PastEpoch) *journalpb.SavedEpoch {
		return &journalpb.SavedEpoch{Cluster: e.Cluster, LastApp: int32(e.LastApp)}
	})
	saved.Windows, saved.LastWindow, saved.WindowsVersion = convert(s.Windows, (*Window).Event), int32(s.LastWindow), uint32(s.WindowsVersion)
	saved.Nodes = convert(s.Nodes, (*Node).save)

	var queues table[Queue]
	for q := range s.Root.All() {
		queues.place(q)
	}
	for app := range s.Apps.All() {
		saved.Apps = append(saved.Apps, app.save(placeQueue(&queues, app.Queue)))
	}
	for _, q := range queues.all {
		entry := &journalpb.SavedQueue{
			Path: q.Path, Parent: queues.places[q.Parent], Gone: s.Queue(q.Path) != q, PastUse: q.savePastUse(), Members: q.saveMembers(),
		}
		if q.Draining {
			entry.Draining = q.Spec
		}
		saved.Queues = append(saved.Queues, entry)
	}
	saved.EndedApps = convert(s.EndedApps, func(app *App) int32 { return app.ID.Number })
	saved.Submissions = convert(s.Submissions.order, func(d datedSubmission) *journalpb.SavedSubmission {
		app := s.Submissions.apps[d.Submission]
		return &journalpb.SavedSubmission{User: string(d.User), Id: d.ID[:], Cluster: app.Cluster, App: app.Number, AtNs: int64(d.at)}
	})
	saved.ReservedIds = convert(slices.Collect(s.ReservedIDs.All()), func(r *ReservedID) *journalpb.SavedId {
		return &journalpb.SavedId{Reserved: &journalpb.IdReserved{App: int32(r.Number), User: string(r.User), Reservation: r.Key[:]}, AtNs: int64(r.At)}
	})
	return saved
}

// table numbers the things that pointers lead to.
type table[T any] struct {
	all    []*T
	places map[*T]int32
}

func (t *table[T]) place(item *T) int32 {
	place, ok := t.places[item]
	if !ok {
		if t.places == nil {
			t.places = map[*T]int32{}
		}
		place = int32(len(t.all))
		t.all, t.places[item] = append(t.all, item), place
	}
	return place
}

func placeQueue(queues *table[Queue], q *Queue) int32 {
	if _, ok := queues.places[q]; !ok {
		placeQueue(queues, q.Parent)
	}
	return queues.place(q)
}

func convert[A, B any](items []A, one func(A) B) []B {
	converted := slices.Grow([]B(nil), len(items))
	for _, item := range items {
		converted = append(converted, one(item))
	}
	return converted
}

func saveTime(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

func nodeNumber(n *Node) int32 { return int32(n.Number) }

func (n *Node) save() *journalpb.SavedNode {
	return &journalpb.SavedNode{
		Registered: &journalpb.NodeRegistered{
			Name: string(n.Name), MachineId: n.MachineID, Incarnation: n.Incarnation, Host: n.Host, Rack: n.Rack,
			Capacity: n.Own.Capacity.Trimmed(), Partition: n.Own.Partition, Attributes: n.Own.Attributes,
		},
		State: n.State, Session: uint64(n.Session), Orders: n.Orders, Crash: n.Crash, LostContainers: n.LostContainers,
		Standing: n.Proto(), Faults: n.Faults, FaultAtNs: int64(n.FaultAt), Failures: n.Failures,
		FreedAtNs: int64(n.FreedAt), FreedFromNs: int64(n.FreedFrom), LapsedAtNs: int64(n.LapsedAt),
	}
}

func (a *App) save(queue int32) *journalpb.SavedApp {
	saved := &journalpb.SavedApp{
		Submitted: &journalpb.AppSubmitted{
			App: a.ID.Number, User: string(a.User), Group: a.Group, Name: a.Name, Type: a.Type, Priority: a.Priority, AdminPriority: a.AdminPriority, Tags: a.Tags,
			MaxAttempts: a.MaxAttempts, KeepContainers: a.KeepContainers, Pack: a.Pack,
			MasterSize: a.MasterSize.Trimmed(), MasterLaunch: a.MasterLaunch, MasterPartition: a.MasterPartition,
			FailureWindowMs: a.FailureWindow.Milliseconds(), MaxLifetimeMs: a.MaxLifetime.Milliseconds(), StartDeadlineMs: a.StartDeadline.Milliseconds(),
		},
		Cluster: a.ID.Cluster, Unmanaged: a.Unmanaged, Hosted: a.Hosted, Batch: a.Batch, SubmittedMs: saveTime(a.SubmittedAt), SubmittedNs: int64(a.Submitted),
		ArrivalOffset: int32(a.Arrival) - a.ID.Number, Queue: queue, Version: a.Version, Admitted: a.Admitted, EndedMs: saveTime(a.EndedAt),
		Attempts: convert(a.Attempts, (*Attempt).save), Avoided: convert(a.Avoided, nodeNumber),
		FailedAtNs: convert(a.FailedAt, time.Duration.Nanoseconds),
		Blacklist:  a.Blacklist.Sent, BlacklistSerial: a.Blacklist.Serial, Shunned: a.Shunned.Event(0),
		LastContainer: int64(a.LastContainer), Moves: a.Moves, Account: a.Account.save(), Hosts: a.Hosts, Proven: a.SucceededOn,
		FoldersOn: convert(a.FoldersOn, nodeNumber), Losses: a.Losses.save(), IsolatedUntilNs: int64(a.IsolatedUntil),
		Committed: a.Updates.Committed.Proto(), Checkpoint: a.Updates.Checkpoint, CommitSerial: a.Updates.Serial,
		BeginMs: saveTime(a.Begin), Deferred: a.Deferred, WaitedNs: int64(a.Waited),
		Upstreams: convert(a.Upstreams, Upstream.save), Held: a.Held, Blocked: a.Blocked,
		TasksSettled: a.TasksSettled, TasksSucceeded: a.TasksSucceeded, TaskFailure: a.TaskFailure,
	}
	if v := a.Verdict; v != nil {
		saved.Verdict, saved.VerdictNs = &journalpb.AppEnding{State: v.State, FinalStatus: v.FinalStatus, Diagnostics: v.Diagnostics}, int64(v.At)
	}
	saved.Seen, saved.TasksBegun, saved.TasksKilled, saved.TasksDropped = a.Seen.save(), a.Kills.begun.save(), a.Kills.killed.save(), a.Kills.Dropped
	a.saveWork(saved)
	return saved
}

// saveWork saves the asks, containers, reservations and updates, which point to each other.
func (a *App) saveWork(saved *journalpb.SavedApp) {
	var asks table[Ask]
	var containers table[Container]
	for _, growth := range a.Growths {
		asks.place(growth)
	}
	for _, id := range slices.Sorted(maps.Keys(a.Asks)) {
		asks.place(a.Asks[id])
	}
	for c := range a.Containers.All() {
		containers.place(c)
	}
	for r := range a.Reservations.All() {
		saved.Reservations = append(saved.Reservations, &journalpb.SavedReservation{
			Number: uint64(r.Number), Ask: asks.place(r.Ask), Node: nodeNumber(r.Node), Partition: int32(r.Partition.Number),
			Promised: r.Promised, AtNs: int64(r.At),
		})
		if r.Ask.Grows != nil {
			containers.place(r.Ask.Grows)
		}
	}
	saved.Updates = convert(a.Updates.Uncommitted, func(u Update) *journalpb.SavedUpdate {
		update := &journalpb.SavedUpdate{Term: uint64(u.Term)}
		switch {
		case u.Granted != nil:
			update.Kind = &journalpb.SavedUpdate_Granted{Granted: containers.place(u.Granted)}
		case u.Completed != nil:
			update.Kind = &journalpb.SavedUpdate_Completed{Completed: containers.place(u.Completed)}
		default:
			update.Kind = &journalpb.SavedUpdate_Rare{Rare: u.Rare}
		}
		return update
	})
	saved.Containers = convert(containers.all, func(c *Container) *journalpb.SavedContainer { return c.save(asks.place(c.Ask)) })
	saved.Successors = convert(a.SuccessorQueues, func(q *SuccessorQueue) *journalpb.SavedSuccessors { return q.save(&asks) })
	saved.Asks = convert(asks.all, func(ask *Ask) *journalpb.SavedAsk {
		entry := &journalpb.SavedAsk{
			Added: ask.Event(), Next: ask.Next, Lost: ask.Lost, Cancelled: ask.Cancelled, StartByNs: int64(ask.StartBy), Rendezvous: ask.Rendezvous,
			Restarts:       ask.Restarts.save(),
			WaitingSinceNs: int64(ask.WaitingSince), PendingSinceNs: int64(ask.PendingSince), Lapsed: convert(ask.Lapsed, nodeNumber),
		}
		if ask.Grows != nil {
			entry.Grows = new(containers.places[ask.Grows])
		}
		return entry
	})
}

func (t *Attempt) save() *journalpb.SavedAttempt {
	return &journalpb.SavedAttempt{
		Number: t.ID.Number, State: t.State, StartedMs: saveTime(t.StartedAt), SinceNs: int64(t.Since),
		Master: int64(t.Master.Number), Node: string(t.Node),
		Registered: t.Registered, RpcPort: t.RPCPort, TrackingUrl: t.TrackingURL, Diagnostics: t.Diagnostics,
	}
}

func (a *Account) save() *journalpb.SavedAccount {
	saved := &journalpb.SavedAccount{
		StartedMs: saveTime(a.StartedAt), FirstAskNs: int64(a.FirstAsk), FirstGrantNs: (*int64)(a.FirstGrant), Held: a.Held.save(),
		Preempted: a.Preempted.Trimmed(), PreemptedCount: a.PreemptedCount, ReReservations: a.ReReservations, Successors: a.Successors,
	}
	for asked, row := range a.Locality {
		for got, n := range row {
			if n > 0 {
				saved.Locality = append(saved.Locality, &journalpb.SavedLocality{Asked: weftv1.Locality_Value(asked), Got: weftv1.Locality_Value(got), Containers: n})
			}
		}
	}
	return saved
}

func (m Meter) save() *journalpb.SavedMeter {
	return &journalpb.SavedMeter{MibSeconds: m.MiBSeconds, VcoreSeconds: m.VCoreSeconds, SinceNs: int64(m.Since)}
}

func (c *Container) save(ask int32) *journalpb.SavedContainer {
	saved := &journalpb.SavedContainer{
		Number: int64(c.Number), Ask: ask, Node: nodeNumber(c.Node), Slot: c.slot, Partition: int32(c.Partition.Number),
		GrantedNs: int64(c.GrantedAt), Attempt: c.Attempt, Index: c.Index, Locality: c.Locality,
		Phase: journalpb.SavedContainer_Phase(c.Phase), Launched: c.Launched, Started: c.Started, Opportunistic: c.Opportunistic,
		Version: c.Version, Suspect: c.Suspect, Successor: c.Successor, Backfilled: c.Backfilled, Doomed: c.Doomed, KillAtNs: int64(c.KillAt),
		Taken: c.Taken, ExitStatus: int32(c.Exit), Diagnostics: c.Diagnostics, WindowsVersion: uint32(c.WindowsVersion), Execs: c.Execs,
	}
	if c.Launch != c.Ask.Launch {
		saved.Launch = c.Launch
	}
	if c.resized != nil {
		saved.Size, saved.Held = c.resized.size.Trimmed(), c.resized.meter.save()
	}
	return saved
}
