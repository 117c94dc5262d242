package state

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/status"
)

// Load reverses [State.Save]. It counts the sums again, with the code that keeps them.
func Load(saved *journalpb.SavedState) (_ *State, err error) {
	defer func() { // a snapshot has a checksum, so this stands in for a check at each of the places that it names
		if cause := recover(); cause != nil {
			err = fmt.Errorf("it names something that it does not hold: %v", cause)
		}
	}()
	s := New()
	s.Now = Clock{time.Duration(saved.GetTimeNs()), loadTime(saved.GetWallMs())}
	s.Epoch, s.Cluster, s.Full, s.Resources = saved.GetEpoch(), saved.GetCluster(), saved.GetFull(), saved.GetResources()
	s.LastReservation, s.LastApp = ReservationNumber(saved.GetLastReservation()), AppNumber(saved.GetLastApp())
	s.Arrivals, s.FailedApps, s.KilledApps = Arrival(saved.GetLastApp()-saved.GetUnusedNumbers()), saved.GetFailedApps(), saved.GetKilledApps()
	s.PastEpochs = convert(saved.GetPastEpochs(), func(e *journalpb.SavedEpoch) PastEpoch { return PastEpoch{e.GetCluster(), AppNumber(e.GetLastApp())} })
	for _, t := range saved.GetTerms() {
		s.Terms[t.GetRole()] = Term(t.GetTerm())
	}
	for _, name := range saved.GetPartitions()[1:] {
		s.Partitions = append(s.Partitions, &Partition{Number: len(s.Partitions), Name: name})
	}
	for _, node := range saved.GetNodes() {
		s.loadNode(node)
	}
	for _, window := range saved.GetWindows() {
		if err := s.planWindow(window); err != nil {
			return nil, err
		}
	}
	s.LastWindow, s.WindowsVersion = WindowNumber(saved.GetLastWindow()), WindowsVersion(saved.GetWindowsVersion())
	queues := s.loadQueues(saved)
	for _, app := range saved.GetApps() {
		s.loadApp(app, queues[app.GetQueue()])
	}
	if err := s.loadPipelines(saved.GetApps()); err != nil {
		return nil, err
	}
	s.loadMembers(saved, queues)
	s.PastUseStepped, s.PastUsePeriod = time.Duration(saved.GetPastUseAtNs()), time.Duration(saved.GetPastUsePeriodNs()) // last, so that counting meters nothing
	for _, node := range s.Nodes {
		slices.SortFunc(node.Containers, func(a, b *Container) int { return cmp.Compare(a.slot, b.slot) })
		slices.SortFunc(node.Reservations, func(a, b *Reservation) int { return cmp.Compare(a.Number, b.Number) })
	}
	s.EndedApps = convert(saved.GetEndedApps(), func(number int32) *App { return s.Apps.Get(AppNumber(number)) })
	for _, d := range saved.GetSubmissions() {
		s.Submissions.add(Submission{ids.User(d.GetUser()), uuid.UUID(d.GetId())}, ids.App{Cluster: d.GetCluster(), Number: d.GetApp()}, time.Duration(d.GetAtNs()))
	}
	for _, d := range saved.GetReservedIds() {
		e := d.GetReserved()
		s.ReservedIDs.add(&ReservedID{AppNumber(e.GetApp()), ids.User(e.GetUser()), uuid.UUID(e.GetReservation()), time.Duration(d.GetAtNs())})
	}
	return s, nil
}

func loadTime(ms int64) time.Time {
	if ms == 0 {
		return time.Time{}
	}
	return time.UnixMilli(ms)
}

func (s *State) nodeAt(number int32) *Node { return s.Nodes[number] }

func (s *State) loadNode(saved *journalpb.SavedNode) {
	node := s.addNode(saved.GetRegistered().GetName())
	node.Settings = saved.GetStanding().GetSettings() // first, or its own partition would come to be
	s.countNode(s.registerNode(saved.GetRegistered()).Node, -1)
	node.Condition, node.Faults, node.FaultAt = conditionOf(saved.GetStanding()), saved.GetFaults(), time.Duration(saved.GetFaultAtNs())
	node.Failures, node.Crash, node.LostContainers = saved.GetFailures(), saved.GetCrash(), saved.GetLostContainers()
	node.State, node.Session, node.Orders = saved.GetState(), Session(saved.GetSession()), saved.GetOrders()
	node.FreedAt, node.FreedFrom, node.LapsedAt = time.Duration(saved.GetFreedAtNs()), time.Duration(saved.GetFreedFromNs()), time.Duration(saved.GetLapsedAtNs())
	s.countNode(node, 1)
}

func (s *State) loadQueues(saved *journalpb.SavedState) (queues []*Queue) {
	s.configure(saved.GetConfig())
	s.ConfigVersion = saved.GetConfigVersion()
	for _, entry := range saved.GetQueues() {
		q := s.Queue(entry.GetPath())
		if entry.GetDraining() != nil {
			q = &Queue{Path: entry.GetPath(), Spec: entry.GetDraining(), Parent: queues[entry.GetParent()], Draining: true}
		}
		if q.Draining && !entry.GetGone() {
			s.queuesByPath[q.Path], q.Parent.Children = q, append(q.Parent.Children, q)
		}
		queues = append(queues, q)
	}
	return queues
}

func (s *State) loadApp(saved *journalpb.SavedApp, queue *Queue) {
	app := newApp(saved.GetCluster(), saved.GetSubmitted(), queue)
	app.Unmanaged, app.SubmittedAt, app.Submitted = saved.GetUnmanaged(), loadTime(saved.GetSubmittedMs()), time.Duration(saved.GetSubmittedNs())
	app.Arrival, app.Version, app.Admitted, app.EndedAt = Arrival(app.ID.Number+saved.GetArrivalOffset()), saved.GetVersion(), saved.GetAdmitted(), loadTime(saved.GetEndedMs())
	app.Begin, app.Deferred, app.Waited = loadTime(saved.GetBeginMs()), saved.GetDeferred(), time.Duration(saved.GetWaitedNs())
	app.Hosted, app.Batch = saved.GetHosted(), saved.GetBatch()
	app.Attempts = convert(saved.GetAttempts(), app.loadAttempt)
	app.FailedAt = convert(saved.GetFailedAtNs(), func(ns int64) time.Duration { return time.Duration(ns) })
	app.Avoided, app.Hosts, app.SucceededOn = convert(saved.GetAvoided(), s.nodeAt), saved.GetHosts(), saved.GetProven()
	app.Blacklist, app.LastContainer = newBlacklist(saved.GetBlacklist()), ids.ContainerNumber(saved.GetLastContainer())
	app.Moves = saved.GetMoves()
	app.Blacklist.Serial = saved.GetBlacklistSerial()
	app.Shunned = Shunned{convert(saved.GetShunned().GetNodes(), s.nodeAt), time.Duration(saved.GetShunned().GetUntilNs())}
	app.Losses, app.IsolatedUntil = loadLosses(saved.GetLosses()), time.Duration(saved.GetIsolatedUntilNs())
	app.Updates = Updates{Committed: CursorOf(saved.GetCommitted()), Checkpoint: saved.GetCheckpoint(), Serial: saved.GetCommitSerial()}
	if v := saved.GetVerdict(); v != nil {
		app.Verdict = &Verdict{v.GetState(), v.GetFinalStatus(), v.GetDiagnostics(), time.Duration(saved.GetVerdictNs())}
	}
	app.Seen = loadRanges(saved.GetSeen())
	app.Kills = Kills{begun: loadRanges(saved.GetTasksBegun()), killed: loadRanges(saved.GetTasksKilled()), Dropped: saved.GetTasksDropped()}
	s.Apps.add(app.Number(), app)
	for _, number := range saved.GetFoldersOn() {
		addFolder(app, s.nodeAt(number))
	}
	if !app.Ended() {
		s.join(app)
		s.loadWork(app, saved)
	}
	app.Account = loadAccount(saved.GetAccount()) // last, since counting a container reads the meter
}

func (s *State) loadWork(app *App, saved *journalpb.SavedApp) {
	asks := convert(saved.GetAsks(), func(entry *journalpb.SavedAsk) *Ask {
		ask := newAsk(app, entry.GetAdded(), time.Duration(entry.GetWaitingSinceNs()))
		ask.Restarts = loadRestarts(entry.GetRestarts())
		ask.Next, ask.Lost, ask.Cancelled, ask.Lapsed = entry.GetNext(), entry.GetLost(), entry.GetCancelled(), convert(entry.GetLapsed(), s.nodeAt)
		ask.PendingSince, ask.StartBy = time.Duration(entry.GetPendingSinceNs()), time.Duration(entry.GetStartByNs())
		ask.Rendezvous = entry.GetRendezvous()
		return ask
	})
	containers := convert(saved.GetContainers(), func(entry *journalpb.SavedContainer) *Container { return s.loadContainer(entry, asks[entry.GetAsk()]) })
	for _, queue := range saved.GetSuccessors() {
		s.loadSuccessors(queue, asks)
	}
	for i, ask := range asks {
		if grows := saved.GetAsks()[i].Grows; grows != nil {
			ask.Grows = containers[*grows]
			if !ask.Cancelled {
				ask.Grows.Growth, app.Growths = ask, append(app.Growths, ask)
			}
		} else if ask.Live > 0 || ask.Pending() > 0 {
			app.Asks[ask.ID] = ask
			ask.countPending(ask.Pending())
		}
	}
	for _, r := range saved.GetReservations() {
		(&Reservation{
			ReservationNumber(r.GetNumber()), asks[r.GetAsk()], s.Nodes[r.GetNode()], s.Partitions[r.GetPartition()], r.GetPromised(), time.Duration(r.GetAtNs()),
		}).add()
	}
	app.Updates.Uncommitted = convert(saved.GetUpdates(), func(entry *journalpb.SavedUpdate) Update {
		u := Update{Term: Term(entry.GetTerm()), Rare: entry.GetRare()}
		switch kind := entry.GetKind().(type) {
		case *journalpb.SavedUpdate_Granted:
			u.Granted = containers[kind.Granted]
		case *journalpb.SavedUpdate_Completed:
			u.Completed = containers[kind.Completed]
		}
		return u
	})
}

func (s *State) loadContainer(saved *journalpb.SavedContainer, ask *Ask) *Container {
	c := &Container{
		Ask: ask, Node: s.Nodes[saved.GetNode()], slot: saved.GetSlot(), Partition: s.Partitions[saved.GetPartition()],
		Number: ids.ContainerNumber(saved.GetNumber()), GrantedAt: time.Duration(saved.GetGrantedNs()),
		Attempt: saved.GetAttempt(), Index: saved.GetIndex(), Locality: saved.GetLocality(),
		Phase: Phase(saved.GetPhase()), Launched: saved.GetLaunched(), Started: saved.GetStarted(), Opportunistic: saved.GetOpportunistic(),
		Execs: saved.GetExecs(), Version: saved.GetVersion(), Suspect: saved.GetSuspect(), Successor: saved.GetSuccessor(), Backfilled: saved.GetBackfilled(), Doomed: saved.GetDoomed(), KillAt: time.Duration(saved.GetKillAtNs()),
		Taken: saved.GetTaken(), Exit: status.Exit(saved.GetExitStatus()), Diagnostics: saved.GetDiagnostics(), WindowsVersion: WindowsVersion(saved.GetWindowsVersion()),
	}
	if saved.GetHeld() != nil {
		c.resized = &resized{VectorOf(saved.GetSize()), loadMeter(saved.GetHeld())}
	}
	if c.Phase == PhaseEnded {
		return c
	}
	c.Launch, c.Node.Containers = cmp.Or(saved.GetLaunch(), ask.Launch), append(c.Node.Containers, c)
	ask.App.Containers.add(c.Number, c)
	ask.Live++
	if !ask.Master() {
		ask.App.Running++
	}
	s.count(c, 1)
	return c
}

func (a *App) loadAttempt(saved *journalpb.SavedAttempt) *Attempt {
	t := &Attempt{
		ID: ids.Attempt{App: a.ID, Number: saved.GetNumber()}, State: saved.GetState(),
		StartedAt: loadTime(saved.GetStartedMs()), Since: time.Duration(saved.GetSinceNs()), Node: ids.Node(saved.GetNode()),
		Registered: saved.GetRegistered(), RPCPort: saved.GetRpcPort(), TrackingURL: saved.GetTrackingUrl(), Diagnostics: saved.GetDiagnostics(),
	}
	if saved.GetMaster() != 0 {
		t.Master = ids.Container{Attempt: t.ID, Number: ids.ContainerNumber(saved.GetMaster())}
	}
	return t
}

func loadAccount(saved *journalpb.SavedAccount) Account {
	a := Account{
		StartedAt: loadTime(saved.GetStartedMs()), FirstAsk: time.Duration(saved.GetFirstAskNs()), FirstGrant: (*time.Duration)(saved.FirstGrantNs),
		Held: loadMeter(saved.GetHeld()), Preempted: VectorOf(saved.GetPreempted()),
		PreemptedCount: saved.GetPreemptedCount(), ReReservations: saved.GetReReservations(), Successors: saved.GetSuccessors(),
	}
	for _, l := range saved.GetLocality() {
		a.Locality[l.GetAsked()][l.GetGot()] = l.GetContainers()
	}
	return a
}

func loadMeter(saved *journalpb.SavedMeter) Meter {
	return Meter{saved.GetMibSeconds(), saved.GetVcoreSeconds(), time.Duration(saved.GetSinceNs())}
}
