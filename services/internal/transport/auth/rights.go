package auth

import (
	"maps"
	"slices"

	"github.com/nats-io/jwt/v2"

	"github.com/weftrm/weft/services/internal/transport/bus"
)

// rights allows only what it lists. Neither list may be empty, which to NATS means everything.
func rights(publish, subscribe []string) jwt.UserPermissionLimits {
	limits := allRights()
	limits.Pub.Allow, limits.Sub.Allow = publish, subscribe
	return limits
}

func allRights() jwt.UserPermissionLimits {
	var limits jwt.UserPermissionLimits
	limits.NatsLimits = jwt.NatsLimits{Subs: jwt.NoLimit, Data: jwt.NoLimit, Payload: jwt.NoLimit}
	return limits
}

// holder stands in a template for the name in each JWT, which the server fills in.
const holder = "{{name()}}"

func callerRights[C any](role bus.Role[C]) jwt.UserPermissionLimits {
	return rights([]string{role.Subject(holder, "*")}, []string{role.Inbox(holder) + ".>"})
}

// tokenOperations are all that the holder of one of web's tokens may ask for. None starts a process, or gives a key.
var tokenOperations = []string{
	"cluster-show", "app-list", "app-show", "app-why", "node-list", "node-show", "queue-list", "history-list", "history-show", "history-usage", "log-read",
	"app-pipeline", "task-list", "files-list",
	"app-kill", "app-move", "node-drain", "node-resume",
}

// tokenRights leave out the rest of the user's inbox, where credentials and further tokens arrive.
func tokenRights() jwt.UserPermissionLimits {
	var publish []string
	for _, op := range tokenOperations {
		publish = append(publish, bus.Client.Subject(holder, op))
	}
	limits := rights(publish, []string{bus.Client.Inbox(holder) + ".web.>"})
	limits.BearerToken = true
	return limits
}

// duty is some operations of one kind of caller, and the inboxes that their replies go to.
type duty struct {
	subjects []string
	inboxes  string
}

func serves[C any](role bus.Role[C], ops ...string) duty {
	d := duty{inboxes: role.Inbox("*") + ".>"}
	for _, op := range ops {
		d.subjects = append(d.subjects, role.Subject("*", op))
	}
	return d
}

// duties is what each service does in EDGE. None can publish a request, or read an inbox.
var duties = map[Service][]duty{
	Scheduler:       {serves(bus.Client, "app-why")},
	ResourceTracker: {serves(bus.Node, "register", "heartbeat", "sync", "report", "leave")},
	AppMaster:       {serves(bus.Master, "*"), serves(bus.Client, "credentials"), serves(bus.Node, "credentials")},
	HistoryWriter:   {serves(bus.Client, "history-read", "history-list", "history-show", "history-outline", "history-usage")},
	ClientAPI:       {serves(bus.Client, "*"), serves(bus.Node, "file-get", "result-put", "log-put")},
	Web:             {serves(bus.Client, "web-token")},
	Yarn:            {serves(bus.Master, "yarn-welcome")},
}

func edgeRights(service Service) jwt.UserPermissionLimits {
	var publish, subscribe []string
	for _, d := range duties[service] {
		publish = append(publish, d.inboxes)
		subscribe = append(subscribe, d.subjects...)
	}
	return rights(publish, subscribe)
}

// writers names the services that may publish to each store in CORE.
var writers = map[string][]Service{
	"weft.commands":            {ResourceTracker, AppMaster, ClientAPI, Scheduler},
	"weft.events":              {Scheduler},
	"$KV.WEFT_CONTAINER_IDS.>": {Scheduler},
	"$KV.WEFT_LEASES.>":        {ResourceTracker, AppMaster, HistoryWriter, Scheduler},
	"weft.history.>":           {HistoryWriter},
	"weft.snapshots.>":         {HistoryWriter},
	"weft.catalog.>":           {ClientAPI},
	"weft.blobs.>":             {ClientAPI},
	"$KV.WEFT_ROLES.>":         {ClientAPI},
}

// coreRights leaves JetStream's own API open. To list its calls would tie credentials, which
// outlive upgrades, to how one version uses it.
func coreRights(service Service) jwt.UserPermissionLimits {
	limits := allRights()
	for subject, services := range writers {
		if !slices.Contains(services, service) {
			limits.Pub.Deny.Add(subject)
		}
	}
	return limits
}

// Services returns those that have credentials of their own, which is all but the node manager.
func Services() []Service { return slices.Sorted(maps.Keys(duties)) }

// auditorRights is every way to read the mirror. Consumers change nothing in it, since it keeps a
// message whether or not that is acknowledged.
func auditorRights() jwt.UserPermissionLimits {
	publish := []string{"$JS.API.INFO", "$JS.API.STREAM.NAMES", "$JS.API.STREAM.LIST", "$JS.ACK.>", "$JS.FC.>"}
	for _, call := range []string{"STREAM.INFO", "STREAM.MSG.GET", "DIRECT.GET", "CONSUMER.NAMES", "CONSUMER.LIST", "CONSUMER.CREATE"} {
		publish = append(publish, "$JS.API."+call+"."+historyStream)
	}
	for _, call := range []string{"DIRECT.GET", "CONSUMER.CREATE", "CONSUMER.DURABLE.CREATE", "CONSUMER.INFO", "CONSUMER.DELETE", "CONSUMER.MSG.NEXT"} {
		publish = append(publish, "$JS.API."+call+"."+historyStream+".>")
	}
	return rights(publish, []string{"_INBOX.>"})
}
