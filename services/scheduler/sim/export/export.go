// Package export owns how a cluster's history becomes a scenario file. It reads through the public client alone.
//
// Each container becomes a task that lasts as long as it held its room, or as long as it has so far, and a retry is
// another task. One that was preempted, evicted or lost is left out if a later one took its place. Several attempts
// become one master of the last one's memory and vcores. A moved application is in its last queue from the start, and one
// that has had no container is left out. The file is built in memory, at about 11 bytes a task and 250 an application.
//
// Nothing is dropped or changed in silence: the file's first comments say what history cannot tell, and
// count whatever was not taken as it stood.
package export

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/config/yamlfile"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/history"
)

// No more than these could be in a file that `weft sim` reads, so they are refused before any container is read.
const (
	MaxApps       = 100_000
	MaxContainers = 2_000_000
)

const listPage = 1000

var errTooLarge = tooMuch(yamlfile.MaxFile>>20, "MiB of scenario")

func tooMuch(limit int, what string) error {
	return fmt.Errorf("that is more than %d %s, which is the limit; choose less with --since, --until, --user or --queue", limit, what)
}

const preface = `# What a Weft cluster ran, exported at %s. 0s is %s.
# Replay it with: weft sim FILE [--queues QUEUE_FILE]
#
# The nodes and queues are those at the export. History does not say, so a replay cannot know:
#   - when a task was asked for, or what it waited for: each application asks for all its tasks as its master starts;
#   - the hosts, attributes, constraints and gangs of asks, nor resizes;
#   - tasks that were never granted, or how long one that was cut short would have run;
#   - what else held the cluster: applications that started earlier, or that the filters left out.
`

// Source is the cluster. A [*client.Client] is one.
type Source interface {
	Nodes(ctx context.Context) ([]client.Node, error)
	QueueConfig(ctx context.Context) (*weftv1.QueueConfig, error)
	ListHistory(ctx context.Context, f history.Filter) (history.List, error)
	ShowHistory(ctx context.Context, s history.Selection) (*history.Detail, error)
}

// notes counts what was not taken as it stood, by cause.
type notes map[string]int

func (n notes) lines() (lines []string) {
	for _, cause := range slices.Sorted(maps.Keys(n)) {
		lines = append(lines, fmt.Sprintf("%s: %d", cause, n[cause]))
	}
	return lines
}

type exporter struct {
	source Source
	now    time.Time
	notes  notes
	nodes  *nodes
	queues *tree
	names  map[string]int // how many applications have each

	start time.Time // of the first application
	apps  bytes.Buffer
}

// Write writes the applications that pass a filter, and returns the notes that the file has too. It writes
// nothing unless all is well. What still runs counts up to now.
func Write(ctx context.Context, w io.Writer, source Source, filter history.Filter, now time.Time) ([]string, error) {
	e := &exporter{source: source, now: now, notes: notes{}, names: map[string]int{}}
	apps, err := e.list(ctx, filter)
	if err != nil {
		return nil, err
	}
	if err := e.readCluster(ctx); err != nil {
		return nil, err
	}
	for _, data := range apps {
		if err := e.add(ctx, data); err != nil {
			return nil, err
		}
	}
	if e.apps.Len() == 0 {
		return e.notes.lines(), errors.New("history has no such application that has had a container; `weft history list` shows what it has")
	}
	head, err := e.head()
	if err != nil {
		return nil, err
	}
	if head.Len()+e.apps.Len() > yamlfile.MaxFile {
		return nil, errTooLarge
	}
	_, err = io.Copy(w, io.MultiReader(head, &e.apps))
	return e.notes.lines(), err
}

// list returns the applications, oldest first.
func (e *exporter) list(ctx context.Context, filter history.Filter) (apps []history.ApplicationHistoryData, err error) {
	filter.Order, filter.Reverse, filter.Limit = history.Newest, true, listPage
	for containers := int64(0); ; {
		page, err := e.source.ListHistory(ctx, filter)
		if err != nil {
			return nil, err
		}
		for _, summary := range page.Applications {
			switch data := summary.Application; {
			case data.Start == nil:
				e.notes["applications left out, since retention has taken their start"]++
			case summary.Totals.Containers == 0:
				e.notes["applications left out, since they have had no container"]++
			default:
				if data.Finish != nil {
					data.Finish.Diagnostics = "" // which can be long
				}
				e.names[data.Start.Name]++
				apps, containers = append(apps, data), containers+summary.Totals.Containers
			}
		}
		filter.Page = page.NextPage
		switch {
		case len(apps) > MaxApps:
			return nil, tooMuch(MaxApps, "applications")
		case containers > MaxContainers:
			return nil, tooMuch(MaxContainers, "containers")
		case filter.Page == "":
			return apps, nil
		}
	}
}

func (e *exporter) readCluster(ctx context.Context) error {
	config, err := e.source.QueueConfig(ctx)
	if err != nil {
		return err
	}
	all, err := e.source.Nodes(ctx)
	e.queues, e.nodes = newTree(config, e.notes), newNodes(all, config.GetSharedPartitions(), e.notes)
	return err
}

func (e *exporter) add(ctx context.Context, data history.ApplicationHistoryData) error {
	a := newApp(data, e.nodes, e.now, e.notes)
	for selection, more := (history.Selection{ID: data.ID.String()}), true; more; more = selection.Page != "" {
		page, err := e.source.ShowHistory(ctx, selection)
		if err != nil {
			return fmt.Errorf("read %s: %w", data.ID, err)
		}
		if selection.Page == "" && page.Application.Finish != nil { // it may have ended since it was listed
			a.Finish = page.Application.Finish
		}
		for _, c := range page.Containers {
			a.take(c)
		}
		selection.Page = page.NextPage
		if len(a.groups) > maxGroups {
			return fmt.Errorf("%s has tasks of more than %d sizes and priorities, which is the limit", data.ID, maxGroups)
		}
	}
	if e.apps.Len() == 0 {
		e.start = data.Start.StartedAt
	}
	a.settle()
	a.write(&e.apps, e.start, e.nameOf(data), e.queues.leafFor(a.lastQueue()))
	if e.apps.Len() > yamlfile.MaxFile {
		return errTooLarge
	}
	return nil
}

// nameOf returns a name that tells an application from the others, in a report and for an event. Most
// batches have only the name of their command.
func (e *exporter) nameOf(data history.ApplicationHistoryData) string {
	name := data.Start.Name
	if e.names[name] > 1 {
		name = fmt.Sprintf("%s-%d", name, data.ID.Number)
	}
	if data.Start.Name == "" || check.AppName(name) != nil || name != data.Start.Name && e.names[name] > 0 {
		return data.ID.String()
	}
	return name
}

// head returns what comes before the applications. It is made last, since they add queues and notes.
func (e *exporter) head() (*bytes.Buffer, error) {
	head := new(bytes.Buffer)
	fmt.Fprintf(head, preface, e.now.Format(time.RFC3339), e.start.In(e.now.Location()).Format(time.RFC3339))
	if len(e.notes) > 0 {
		head.WriteString("#\n# Not taken as they stood:\n")
	}
	for _, line := range e.notes.lines() {
		fmt.Fprintf(head, "#   - %s\n", line)
	}
	head.WriteString("\n")
	e.nodes.write(head)
	head.WriteString("\n")
	err := e.queues.write(head)
	head.WriteString("\napps:\n")
	return head, err
}
