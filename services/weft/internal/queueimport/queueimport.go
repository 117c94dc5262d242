// Package queueimport owns what YARN's capacity-scheduler.xml and fair-scheduler.xml mean as a queue configuration.
// It reads the one file that it is given, and never an include, an entity or the environment.
//
// Whatever is in the file is either carried over exactly or named in a [Note]. Each reader takes the settings
// that it knows, and reports the rest, so a setting that nobody has heard of is named too.
package queueimport

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/config/yamlfile"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/shared/apierr"
)

// importer is what the readers of both formats share. After a fault they go on with zero values.
type importer struct {
	file     string
	config   *weftv1.QueueConfig
	queues   []*queue // root first, and each before its children
	notes    map[Note]bool
	included bool  // whether the file has an xi:include
	rules    int   // how many placement rules have been read
	err      error // the first fault
}

// Load reads a file of either format. The configuration is one that a cluster takes, and the notes are in the
// order of their lines. Every error is a [*yamlfile.Error].
func Load(path string) (*weftv1.QueueConfig, []Note, error) {
	top, err := readXML(path)
	if err != nil {
		return nil, nil, err
	}
	im := &importer{file: path, config: new(weftv1.QueueConfig), notes: map[Note]bool{}}
	im.config.Root = im.newQueue(nil, "root", top.line).spec
	switch top.name {
	case "configuration":
		im.capacity(top)
	case "allocations":
		im.fair(top)
	default:
		im.refuse(top.setting(), "a capacity-scheduler.xml starts with <configuration>, and a fair-scheduler.xml with <allocations>")
	}
	if im.err != nil && im.included {
		return nil, nil, fmt.Errorf("%w (xi:include is not followed; paste the included files in)", im.err)
	} else if im.err != nil {
		return nil, nil, im.err
	}
	if refusal, ok := errors.AsType[*apierr.Error](check.Queues(im.config)); ok {
		return nil, nil, yamlfile.Errorf(path, 0, "Weft cannot have these queues: %w", refusal)
	}
	notes := make([]Note, 0, len(im.notes))
	for note := range im.notes {
		notes = append(notes, note)
	}
	slices.SortFunc(notes, func(a, b Note) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Setting, b.Setting), cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Fate, b.Fate))
	})
	return im.config, notes, nil
}
