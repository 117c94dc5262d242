package check

import (
	"cmp"
	"math"
	"net/url"
	"time"

	"github.com/google/uuid"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

const (
	maxTags         = 10
	maxCount        = 1_000_000
	maxHosts        = 1000
	maxCheckpoint   = 64 << 10
	maxConstraints  = 10
	maxLocalityWait = 24 * time.Hour
	maxURL          = 2048
)

// MaxAttempts is the most that an application may ask for.
const MaxAttempts = 1000

// MaxGang is how many containers a gang may have, since it is granted in one batch.
const MaxGang = 10_000

// Submit checks a submission.
func Submit(r *weftv1.SubmitRequest) error {
	var reserved, master error
	if r.GetApplicationId() != "" {
		_, reserved = ID("application_id", r.GetApplicationId(), ids.ParseApp)
	}
	switch {
	case r.GetBatch() != nil && (r.GetUnmanaged() || r.GetMaster() != nil):
		master = apierr.New(apierr.Invalid, "batch", "needs no master, so leave out master and unmanaged")
	case r.GetBatch() != nil:
		master = Under("batch", Batch(r.GetBatch()))
	case !r.GetUnmanaged():
		master = cmp.Or(
			required("master", r.GetMaster() != nil),
			Under("master.resources", Resources(r.GetMaster().GetResources())),
			name("master.partition", r.GetMaster().GetPartition()),
			Under("master.launch", Launch(r.GetMaster().GetLaunch())),
		)
	case r.GetMaster() != nil:
		master = apierr.New(apierr.Invalid, "master", "must be left out, since the master is unmanaged")
	case r.GetMaxAttempts() > 1:
		master = apierr.New(apierr.Invalid, "max_attempts", "must be 1, since Weft cannot start an unmanaged master again")
	}
	return cmp.Or(
		submissionAndBegin(r), reserved,
		name("name", r.GetName()), name("type", r.GetType()), atMost("queue", len(r.GetQueue()), maxQueuePath, "bytes"),
		Priority(r.GetPriority()),
		atMost("tags", len(r.GetTags()), maxTags, "items"), Each("tags", r.GetTags(), word),
		between("max_attempts", r.GetMaxAttempts(), 0, MaxAttempts),
		duration("failure_window_ms", r.GetFailureWindowMs()), duration("max_lifetime_ms", r.GetMaxLifetimeMs()), duration("start_deadline_ms", r.GetStartDeadlineMs()),
		master, keep(r.GetKeep()), dependencies(r),
	)
}

// ReserveApp checks the reservation of an application's id.
func ReserveApp(r *weftv1.ReserveAppRequest) error {
	return uuidIn("reservation_id", r.GetReservationId())
}

// QueueName checks the name of a queue that must be given.
func QueueName(queue string) error {
	return cmp.Or(required("queue", queue != ""), atMost("queue", len(queue), maxQueuePath, "bytes"))
}

func uuidIn(field, text string) error {
	if uuid.Validate(text) != nil {
		return apierr.New(apierr.Invalid, field, "must be a UUID, not %.80q", text)
	}
	return nil
}

// RegisterMaster checks a master's registration.
func RegisterMaster(r *weftv1.RegisterRequest) error {
	if link := r.GetTrackingUrl(); link != "" {
		if u, err := url.Parse(link); err != nil || u.Scheme != "http" && u.Scheme != "https" {
			return apierr.New(apierr.Invalid, "tracking_url", "must be an http or https URL, not %.200q", link)
		}
	}
	return cmp.Or(between("rpc_port", r.GetRpcPort(), 0, math.MaxUint16), atMost("tracking_url", len(r.GetTrackingUrl()), maxURL, "bytes"))
}

// Allocate checks the changes in an allocate request.
func Allocate(c *journalpb.Allocate) error {
	items := len(c.GetAsks()) + len(c.GetCancels()) + len(c.GetLaunches()) + len(c.GetReleases()) + len(c.GetResizes())
	if items > maxItems {
		return apierr.New(apierr.Limit, "asks", "with cancels, launches, releases and resizes there are %d items, and the limit is %d; split the request", items, maxItems)
	}
	return cmp.Or(
		Each("asks", c.GetAsks(), ask),
		Each("cancels", c.GetCancels(), func(id int64) error { return atLeast("", id, 1) }),
		Each("launches", c.GetLaunches(), func(l *journalpb.LaunchContainer) error { return Under("launch", Launch(l.GetLaunch())) }),
		Each("resizes", c.GetResizes(), func(r *journalpb.ResizeContainer) error {
			return cmp.Or(required("", r.GetRequest() != nil), Under("resources", Resources(r.GetRequest().GetResources())))
		}),
		atMost("blacklist", len(c.GetBlacklist().GetHosts())+len(c.GetBlacklist().GetRacks()), maxItems, "items"),
		Each("blacklist.hosts", c.GetBlacklist().GetHosts(), word), Each("blacklist.racks", c.GetBlacklist().GetRacks(), word),
		atMost("commit.checkpoint", len(c.GetCheckpoint()), maxCheckpoint, "bytes"),
	)
}

func ask(a *weftv1.Ask) error {
	err := cmp.Or(
		atLeast("id", a.GetId(), 1),
		between("count", a.GetCount(), 1, maxCount),
		Under("resources", Resources(a.GetResources())),
		Priority(a.GetPriority()),
		atMost("hosts", len(a.GetHosts()), maxHosts, "items"), Each("hosts", a.GetHosts(), word),
		placement(a), duration("timeout_ms", a.GetTimeoutMs()),
	)
	switch instances := len(a.GetInstances()); {
	case err != nil:
		return err
	case instances > 0 && instances != int(a.GetCount()):
		return apierr.New(apierr.Invalid, "instances", "has %d items, and must have none or one for each of the %d containers", instances, a.GetCount())
	case a.GetLaunch() == nil:
		return required("launch", instances == 0)
	}
	return cmp.Or(Under("launch", Launch(a.GetLaunch())), Each("instances", a.GetInstances(), func(i *weftv1.Instance) error { return instance(i, a.GetLaunch()) }))
}

func placement(a *weftv1.Ask) error {
	switch {
	case a.GetGang() && a.GetOpportunistic():
		return apierr.New(apierr.Invalid, "gang", "cannot be opportunistic, since its containers must start together")
	case a.GetStrict() == weftv1.Locality_NODE && len(a.GetHosts()) == 0, a.GetStrict() == weftv1.Locality_RACK && len(a.GetHosts())+len(a.GetRacks()) == 0:
		return apierr.New(apierr.Invalid, "strict", "is %s, and the ask names no such place", a.GetStrict())
	case a.GetStrict() < weftv1.Locality_NONE || a.GetStrict() > weftv1.Locality_RACK:
		return apierr.New(apierr.Invalid, "strict", "must be NONE, NODE or RACK")
	case a.GetGang() && a.GetCount() > MaxGang:
		return apierr.New(apierr.Limit, "count", "is %d, and the limit for a gang is %d", a.GetCount(), MaxGang)
	}
	return cmp.Or(
		atMost("racks", len(a.GetRacks()), maxHosts, "items"), Each("racks", a.GetRacks(), word), localityWait(a.GetLocalityWait()),
		name("partition", a.GetPartition()), attributes(a.GetAttributes()),
		atMost("tags", len(a.GetTags()), maxTags, "items"), Each("tags", a.GetTags(), word),
		atMost("constraints", len(a.GetConstraints()), maxConstraints, "items"), Each("constraints", a.GetConstraints(), constraint),
	)
}

func localityWait(w *weftv1.LocalityWait) error {
	most := maxLocalityWait.Milliseconds()
	return cmp.Or(between("locality_wait.node_ms", w.GetNodeMs(), 0, most), between("locality_wait.rack_ms", w.GetRackMs(), 0, most))
}

func constraint(c *weftv1.Constraint) error {
	switch {
	case c.GetScope() != weftv1.Constraint_NODE && c.GetScope() != weftv1.Constraint_RACK:
		return apierr.New(apierr.Invalid, "scope", "must be NODE or RACK")
	case c.Max == nil && c.GetMin() == 0:
		return apierr.New(apierr.Invalid, "", "needs a min or a max")
	case c.Max != nil && c.GetMax() < c.GetMin():
		return apierr.New(apierr.Invalid, "max", "is %d, which is below min", c.GetMax())
	}
	return cmp.Or(Under("tag", word(c.GetTag())), atLeast("min", c.GetMin(), 0))
}

// Finish checks a master's verdict.
func Finish(r *weftv1.FinishRequest) error {
	if verdict := r.GetFinalStatus(); verdict < weftv1.FinalStatus_SUCCEEDED || verdict > weftv1.FinalStatus_ENDED {
		return apierr.New(apierr.Invalid, "final_status", "must be SUCCEEDED, FAILED, KILLED or ENDED, not %s", verdict)
	}
	return Diagnostics(r.GetDiagnostics())
}

// RegisterNode checks a node's registration.
func RegisterNode(r *weftv1.RegisterNodeRequest) error {
	return cmp.Or(
		uuidIn("machine_id", r.GetMachineId()),
		atLeast("incarnation", r.GetIncarnation(), 1),
		name("host", r.GetHost()), name("rack", r.GetRack()), name("partition", r.GetPartition()), attributes(r.GetAttributes()),
		Under("capacity", Resources(r.GetCapacity())), Health(r.GetProblem(), r.GetWeftVersion()),
		required("capacity.memory_mib", r.GetCapacity().GetMemoryMib() > 0),
		required("capacity.vcores", r.GetCapacity().GetVcores() > 0),
	)
}

// Report checks a node's report.
func Report(r *weftv1.ReportRequest) error {
	returned := cmp.Or(atMost("returned", len(r.GetReturned()), maxItems, "items"), Each("returned", r.GetReturned(), func(text string) error {
		_, err := ID("", text, ids.ParseContainer)
		return err
	}))
	return cmp.Or(returned, rendezvous(r.GetRendezvous()), atMost("exits", len(r.GetExits()), maxItems, "items"), Each("exits", r.GetExits(), func(e *weftv1.ContainerExit) error {
		_, err := ID("container_id", e.GetContainerId(), ids.ParseContainer)
		if err == nil && e.GetSuccessorId() != "" {
			_, err = ID("successor_id", e.GetSuccessorId(), ids.ParseContainer)
		}
		return cmp.Or(
			err, Diagnostics(e.GetDiagnostics()),
			atLeast("peak_memory_bytes", e.GetPeakMemoryBytes(), 0), atLeast("cpu_ms", e.GetCpuMs(), 0), atLeast("output_bytes", e.GetOutputBytes(), 0),
		)
	}))
}
