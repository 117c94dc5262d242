package scenario

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/config/queuefile"
	"github.com/weftrm/weft/services/internal/config/yamlfile"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/resource"
)

type app struct {
	Name           string                 `yaml:"name"`
	User           ids.User               `yaml:"user"`
	Queue          string                 `yaml:"queue"`
	Priority       yamlfile.At[int32]     `yaml:"priority"`
	At             span                   `yaml:"at"`
	Count          yamlfile.At[int]       `yaml:"count"`
	Every          yamlfile.At[span]      `yaml:"every"`
	Master         yamlfile.At[master]    `yaml:"master"`
	Tasks          []yamlfile.At[tasks]   `yaml:"tasks"`
	MaxAttempts    yamlfile.At[int32]     `yaml:"max_attempts"`
	KeepContainers *bool                  `yaml:"keep_containers"`
	Pack           bool                   `yaml:"pack"`
	FailureWindow  span                   `yaml:"failure_window"`
	MaxLifetime    span                   `yaml:"max_lifetime"`
	StartDeadline  span                   `yaml:"start_deadline"`
	Begin          span                   `yaml:"begin"`
	After          []yamlfile.At[string]  `yaml:"after"`
	AfterAny       []yamlfile.At[string]  `yaml:"after_any"`
	Blacklist      yamlfile.At[blacklist] `yaml:"blacklist"`
	Yield          bool                   `yaml:"yield"`
	Linger         span                   `yaml:"linger"`
}

type master struct {
	Memory    yamlfile.At[resource.Memory] `yaml:"memory"`
	VCores    yamlfile.At[resource.Cores]  `yaml:"vcores"`
	Partition string                       `yaml:"partition"`
}

type blacklist struct {
	Hosts []string `yaml:"hosts"`
	Racks []string `yaml:"racks"`
}

type tasks struct {
	Name          string                      `yaml:"name"`
	Count         yamlfile.At[taskCount]      `yaml:"count"`
	Resources     yamlfile.At[queuefile.Size] `yaml:"resources"`
	Duration      yamlfile.At[length]         `yaml:"duration"`
	Durations     []listed                    `yaml:"durations"`
	Timeout       span                        `yaml:"timeout"`
	Priority      yamlfile.At[int32]          `yaml:"priority"`
	Hosts         []string                    `yaml:"hosts"`
	Racks         []string                    `yaml:"racks"`
	LocalityWait  queuefile.LocalityWait      `yaml:"locality_wait"`
	Strict        strictness                  `yaml:"strict"`
	Gang          bool                        `yaml:"gang"`
	At            span                        `yaml:"at"`
	Every         span                        `yaml:"every"`
	Partition     string                      `yaml:"partition"`
	Attributes    map[string]string           `yaml:"attributes"`
	Tags          []string                    `yaml:"tags"`
	Constraints   []constraint                `yaml:"constraints"`
	Opportunistic bool                        `yaml:"opportunistic"`
	Replace       bool                        `yaml:"replace"`
	LaunchAfter   span                        `yaml:"launch_after"`
	Resizes       []resize                    `yaml:"resizes"`
}

type constraint struct {
	Tag            string `yaml:"tag"`
	Scope          scope  `yaml:"scope"`
	Min            int32  `yaml:"min"`
	Max            *int32 `yaml:"max"`
	AnyApplication bool   `yaml:"any_application"`
}

type resize struct {
	After         span                        `yaml:"after"`
	Resources     yamlfile.At[queuefile.Size] `yaml:"resources"`
	Opportunistic *bool                       `yaml:"opportunistic"`
}

func (r *reader) app(line int, a *app) {
	one := App{
		Name: a.Name, User: cmp.Or(a.User, "user"), At: time.Duration(a.At), Begin: time.Duration(a.Begin),
		Request: r.request(line, a), Blacklist: r.blacklist(a.Blacklist), Yield: a.Yield, Linger: time.Duration(a.Linger),
	}
	r.dependencies(&one, "after", a.After, weftv1.Dependency_SUCCEEDED)
	r.dependencies(&one, "after_any", a.AfterAny, weftv1.Dependency_ENDED)
	for _, t := range a.Tasks {
		one.Tasks = append(one.Tasks, r.tasks(t.Line, &t.Value))
	}
	count, every := r.number("count", a.Count, 0, MaxApps), time.Duration(a.Every.Value)
	switch {
	case len(r.Apps)+count > MaxApps:
		r.refuse(line, "with these there are more than %d applications, which is the limit", MaxApps)
	case a.Every.Line != 0 && a.Count.Line == 0:
		r.refuse(a.Every.Line, "every: is the time between copies of the application, so it needs a count")
	case pastHorizon(one.At, every, int64(count)):
		r.refuse(line, "the last copy would come after more than 100 years")
	}
	for i := 0; i < count && r.err == nil; i++ {
		if a.Name == "" {
			one.Name = "app" + strconv.Itoa(len(r.Apps))
		} else if a.Count.Line != 0 {
			one.Name = a.Name + strconv.Itoa(i)
		}
		r.apps[one.Name], r.Apps = append(r.apps[one.Name], len(r.Apps)), append(r.Apps, one)
		one.At += every
	}
}

// dependencies has an application wait for those with some names, which come before it in the file and in time.
func (r *reader) dependencies(a *App, key string, names []yamlfile.At[string], kind weftv1.Dependency_Kind) {
	for _, name := range names {
		switch places := r.apps[name.Value]; {
		case len(places) != 1:
			r.refuse(name.Line, "%s: %d applications above this one are called %q, and it takes one", key, len(places), name.Value)
		case r.Apps[places[0]].At > a.At:
			r.refuse(name.Line, "%s: %s is submitted later than this application", key, name.Value)
		default:
			a.After = append(a.After, Dependency{places[0], kind})
		}
	}
}

func pastHorizon(at, every time.Duration, count int64) bool {
	return every > 0 && count-1 > int64((Horizon-at)/every)
}

func (r *reader) request(line int, a *app) *weftv1.SubmitRequest {
	millis := func(s span) int64 { return queuefile.Millis(time.Duration(s)) }
	request := &weftv1.SubmitRequest{
		SubmissionId: uuid.Nil.String(), Name: a.Name, Queue: a.Queue, Priority: r.priority(a.Priority),
		MaxAttempts: a.MaxAttempts.Value, KeepContainers: a.KeepContainers, Pack: a.Pack, Unmanaged: a.Master.Line == 0,
		FailureWindowMs: millis(a.FailureWindow), MaxLifetimeMs: millis(a.MaxLifetime), StartDeadlineMs: millis(a.StartDeadline),
	}
	if m := a.Master.Value; a.Master.Line != 0 {
		if m.Memory.Line != 0 && m.Memory.Value == 0 || m.VCores.Line != 0 && m.VCores.Value == 0 {
			r.refuse(a.Master.Line, "master: memory and vcores cannot be 0; for a master that takes no room, leave master out")
		}
		size := resource.Size{Memory: m.Memory.Value, VCores: m.VCores.Value}.Proto()
		r.checked(a.Master.Line, check.Resources(size), func(field string) string { return "master." + field })
		request.Master = &weftv1.Master{Resources: size, Partition: m.Partition, Launch: Launch()}
	}
	switch attempts := a.MaxAttempts; {
	case attempts.Line != 0 && attempts.Value < 1:
		r.refuse(attempts.Line, "max_attempts: must be 1 or more, not %d", attempts.Value)
	case attempts.Value > 1 && request.GetUnmanaged():
		r.refuse(attempts.Line, "max_attempts: a master that runs outside the cluster gets one attempt; give the application a master")
	}
	r.checked(line, check.Submit(request), func(field string) string { return field })
	request.SubmissionId, request.Name = "", ""
	return request
}

func (r *reader) priority(p yamlfile.At[int32]) int32 {
	r.checked(p.Line, check.Priority(p.Value), func(field string) string { return field })
	return p.Value
}

func (r *reader) blacklist(b yamlfile.At[blacklist]) *weftv1.Blacklist {
	if b.Line == 0 {
		return nil
	}
	list := &weftv1.Blacklist{Hosts: b.Value.Hosts, Racks: b.Value.Racks}
	r.checked(b.Line, check.Allocate(&journalpb.Allocate{Blacklist: list}), func(field string) string { return field })
	return list
}

func (r *reader) tasks(line int, t *tasks) Tasks {
	group := Tasks{
		Line: line, Name: t.Name, Count: 1, Duration: time.Duration(t.Duration.Value),
		At: time.Duration(t.At), Every: time.Duration(t.Every), LaunchAfter: time.Duration(t.LaunchAfter),
	}
	if t.Count.Line != 0 {
		group.Count = int64(t.Count.Value)
	}
	if t.Durations != nil {
		group.Count, group.Durations = int64(len(t.Durations)), make([]time.Duration, len(t.Durations))
		for i, d := range t.Durations {
			group.Durations[i] = time.Duration(d)
			group.Duration += group.Durations[i] / time.Duration(group.Count)
		}
	}
	switch endless := group.Count == Endless; {
	case t.Durations != nil && t.Count.Line+t.Duration.Line != 0:
		r.refuse(line, "durations: has one for each task, so it goes with neither count nor duration")
	case t.Durations == nil && t.Duration.Line == 0:
		r.refuse(line, "these tasks have no duration; give one, such as 30s, or forever")
	case t.Gang && (endless || t.Every > 0):
		r.refuse(line, "a gang is asked for all at once, so it cannot be endless or have every")
	case endless && t.Every == 0 && group.Duration == 0:
		r.refuse(line, "endless tasks of 0s would never let time pass; give them a duration")
	case !endless && pastHorizon(group.At, group.Every, group.Count):
		r.refuse(line, "the last task would come after more than 100 years")
	case group.LaunchAfter >= LaunchExpiry:
		r.refuse(line, "launch_after: must be below %s, when a container that has not been launched expires", LaunchExpiry)
	}
	group.Ask = r.ask(line, t, int32(min(max(group.Count, 1), MaxAsk)))
	for _, s := range t.Resizes {
		group.Resizes = append(group.Resizes, Resize{time.Duration(s.After), r.size(s.Resources), s.Opportunistic})
	}
	return group
}

func (r *reader) ask(line int, t *tasks, count int32) *weftv1.Ask {
	ask := &weftv1.Ask{
		Id: 1, Count: count, Resources: r.size(t.Resources), Priority: r.priority(t.Priority), Hosts: t.Hosts, Gang: t.Gang,
		Partition: t.Partition, Attributes: t.Attributes, Tags: t.Tags, Opportunistic: t.Opportunistic, Replace: t.Replace,
		Racks: t.Racks, LocalityWait: t.LocalityWait.Proto(), Strict: weftv1.Locality_Value(t.Strict), TimeoutMs: queuefile.Millis(time.Duration(t.Timeout)),
	}
	for _, c := range t.Constraints {
		ask.Constraints = append(ask.Constraints, &weftv1.Constraint{
			Tag: c.Tag, Scope: weftv1.Constraint_Scope(c.Scope), Min: c.Min, Max: c.Max, AnyApplication: c.AnyApplication,
		})
	}
	r.checked(line, check.Allocate(&journalpb.Allocate{Asks: []*weftv1.Ask{ask}}), func(field string) string {
		return strings.NewReplacer("asks[0].", "", "_ms", ", in milliseconds").Replace(field)
	})
	ask.Id, ask.Count = 0, 0
	return ask
}
