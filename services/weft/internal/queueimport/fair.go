package queueimport

import (
	"cmp"
	"strings"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
)

// fair reads a fair-scheduler.xml.
type fair struct {
	*importer
	byPath   map[string]*queue
	settings map[*queue]map[string]*setting // under nil, those at the top of the file
	parents  map[*queue]*setting            // the queues that have type="parent"
	policy   *element
}

const (
	hadoop1     = "it is from Hadoop 1, and YARN ignores it too"
	noThreshold = "a queue takes back up to its whole fair share"
)

// The elements of a queue and of the top of the file. Those with a reason have no counterpart.
var (
	queueElements = map[string]string{
		"weight": "", "minResources": "", "maxResources": "", "maxRunningApps": "", "maxAMShare": "", "schedulingPolicy": "",
		"aclSubmitApps": "", "aclAdministerApps": "", "allowPreemptionFrom": "", "minSharePreemptionTimeout": "", "fairSharePreemptionTimeout": "",
		"fairSharePreemptionThreshold": noThreshold, "maxChildResources": noAutoCreation, "maxContainerAllocation": noContainerLimit,
		"reservation": noReservations, "aclAdministerReservations": noReservations, "aclListReservations": noReservations, "aclSubmitReservations": noReservations,
		"minMaps": hadoop1, "minReduces": hadoop1, "maxMaps": hadoop1, "maxReduces": hadoop1, "maxRunningJobs": hadoop1,
	}
	topElements = map[string]string{
		"queueMaxAppsDefault": "", "queueMaxResourcesDefault": "", "queueMaxAMShareDefault": "", "defaultQueueSchedulingPolicy": "",
		"defaultMinSharePreemptionTimeout": "", "defaultFairSharePreemptionTimeout": "", "fairSharePreemptionTimeout": "",
		"defaultFairSharePreemptionThreshold": noThreshold, "userMaxAppsDefault": noUserApps,
		"reservation-agent": noReservations, "reservation-policy": noReservations, "reservation-planner": noReservations,
		"userMaxJobsDefault": hadoop1, "poolMaxJobsDefault": hadoop1, "defaultPoolSchedulingMode": hadoop1,
		"property": "properties belong in yarn-site.xml, and YARN ignores them here too",
	}
	olderNames = map[string]string{"schedulingMode": "schedulingPolicy", "defaultQueueSchedulingMode": "defaultQueueSchedulingPolicy"}
)

func (im *importer) fair(top *element) {
	root := im.queues[0]
	f := &fair{importer: im, byPath: map[string]*queue{"root": root}, settings: map[*queue]map[string]*setting{}, parents: map[*queue]*setting{}}
	f.read(nil, top)
	if root.leaf() {
		f.newQueue(root, "default", top.line)
		f.approximate(top.setting(), "it declares no queue, so there is the one queue default")
	}
	if f.err != nil {
		return
	}
	f.nameQueues()
	f.setLimits(root, absoluteMax{percent: 100})
	for _, q := range f.queues {
		f.apply(q)
	}
	f.setAccess("aclAdministerApps of root")
	f.preemption()
	f.placement()
}

// read gathers the elements inside a queue or, with nil, at the top of the file.
func (f *fair) read(q *queue, outer *element) {
	known, of := topElements, ""
	if q != nil {
		known, of = queueElements, " of "+q.path
	}
	if f.settings[q] == nil {
		f.settings[q] = map[string]*setting{}
	}
	if text := outer.setting().text(); text != "" {
		f.leaveOut(outer.setting(), "the text %.40q is in no setting", text)
	}
	for _, e := range outer.children {
		s, key := &setting{e.name + of, string(e.text), e.line}, cmp.Or(olderNames[e.name], e.name)
		switch reason, ok := known[key]; {
		case f.err != nil:
			return
		case key == "queue" || key == "pool":
			f.declare(q, e)
		case key == "include":
			f.include(e)
		case key == "user" && q == nil:
			f.user(e)
		case key == "queuePlacementPolicy" && q == nil:
			if f.policy != nil {
				f.leaveOut(f.policy.setting(), "line %d sets it again", e.line)
			}
			f.policy = e
		case !ok || reason != "":
			f.leaveOut(s, "%s", cmp.Or(reason, unknown))
		case s.text() == "" && !strings.HasPrefix(key, "acl"):
			f.leaveOut(s, "it has no value")
		default:
			if before := f.settings[q][key]; before != nil {
				f.leaveOut(before, "line %d sets it again", e.line)
			}
			for _, inner := range e.children {
				f.leaveOut(inner.setting(), "it is inside <%s>, which takes only text", e.name)
			}
			f.settings[q][key] = s
		}
	}
}

func (f *fair) user(e *element) {
	name := "user " + e.attributes["name"]
	if len(e.children) == 0 {
		f.leaveOut(&setting{name: name, line: e.line}, "it sets nothing")
	}
	for _, limit := range e.children {
		f.leaveOut(&setting{name: limit.name + " of " + name, line: limit.line}, "%s", noUserApps)
	}
}

// declare reads a queue element. One that is declared twice is one queue.
func (f *fair) declare(parent *queue, e *element) {
	name := strings.TrimSpace(e.attributes["name"])
	parts := strings.Split(name, ".")
	if parent == nil && strings.EqualFold(parts[0], "root") {
		parts = parts[1:]
	}
	q := cmp.Or(parent, f.queues[0])
	for _, part := range parts {
		part = strings.TrimSpace(part)
		if part == "" {
			f.refuse(e.setting(), "%.80q is not a name for a queue; write <%s name=\"etl\">", name, e.name)
		}
		if f.err != nil {
			return
		}
		path := q.path + "." + part
		if f.byPath[path] == nil {
			f.byPath[path] = f.newQueue(q, part, e.line)
		}
		q = f.byPath[path]
	}
	if strings.Contains(name, ".") {
		f.approximate(&setting{name: "queue " + name, line: e.line}, "YARN now refuses a dot in a name; it is read as the path %s", printable(q.path))
	}
	for attribute, value := range e.attributes {
		if s := (&setting{attribute + " of " + q.path, value, e.line}); attribute == "type" && value == "parent" {
			f.parents[q] = s
		} else if attribute != "name" {
			f.leaveOut(s, "a queue's only attributes are name and type=\"parent\", so YARN ignores it too")
		}
	}
	f.read(q, e)
}

// ofOrDefault returns a queue's setting, or else the one at the top of the file.
func (f *fair) ofOrDefault(q *queue, key, defaultKey string) *setting {
	return cmp.Or(f.settings[q][key], f.settings[nil][defaultKey])
}

func (f *fair) apply(q *queue) {
	own := f.settings[q]
	q.submit, q.admin = own["aclSubmitApps"], own["aclAdministerApps"]
	f.setMaxApps(f.ofOrDefault(q, "maxRunningApps", "queueMaxAppsDefault"), q)
	if s := own["weight"]; s != nil && q.parent != nil {
		f.setWeight(s, q, f.number(s, s.text()))
	} else if s != nil {
		f.leaveOut(s, "root has no siblings")
	}
	if s := own["allowPreemptionFrom"]; s != nil && !f.boolean(s) {
		protected := []*queue{q}
		if q.parent == nil { // root takes no such key
			protected = q.children
		}
		for _, q := range protected {
			q.spec.Protected = true
		}
	}
	if s := f.parents[q]; s != nil && q.leaf() {
		f.approximate(s, "%s, so this parent with no children becomes a leaf", noAutoCreation)
	}
	if q.leaf() { // YARN shares a leaf among its applications, whoever their users are
		q.spec.Policy = weftv1.QueueSpec_FAIR_APPS
	}
	f.ordering(q, own["schedulingPolicy"])
	if q.parent == nil {
		f.ordering(q, f.settings[nil]["defaultQueueSchedulingPolicy"])
	}
}

func (f *fair) ordering(q *queue, s *setting) {
	class := s.text()[strings.LastIndexByte(s.text(), '.')+1:]
	switch strings.ToLower(class) {
	case "", "drf", "dominantresourcefairnesspolicy":
	case "fair", "fairsharepolicy":
		f.approximate(s, "Weft compares dominant shares, and YARN's fair only memory")
	case "fifo", "fifopolicy":
		if q.leaf() {
			q.spec.Policy = weftv1.QueueSpec_FIFO
		} else {
			f.leaveOut(s, "fifo can be only a leaf's own policy, in YARN too")
		}
	default:
		f.leaveOut(s, "Weft has no policy like %.80q", s.text())
	}
}

// preemption takes back what any queue has a timeout for. With none, YARN never preempts.
func (f *fair) preemption() {
	var forMin, forFair []*setting
	for _, settings := range f.settings {
		for key, s := range settings {
			key = strings.ToLower(key)
			if strings.HasSuffix(key, "minsharepreemptiontimeout") {
				forMin = append(forMin, s)
			} else if strings.HasSuffix(key, "fairsharepreemptiontimeout") {
				forFair = append(forFair, s)
			}
		}
	}
	if len(forFair) > 0 {
		f.config.Preemption = weftv1.QueueConfig_FAIR
	} else if len(forMin) == 0 {
		f.config.Preemption = weftv1.QueueConfig_NONE
	}
	for _, s := range append(forMin, forFair...) {
		f.approximate(s, "`preemption: %s` is for every queue, and has no timeout; write none if yarn-site.xml leaves preemption off", strings.ToLower(f.config.GetPreemption().String()))
	}
}
