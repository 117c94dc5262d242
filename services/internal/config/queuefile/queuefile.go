// Package queuefile owns the queue file: how a cluster's policy is written, and on which line a fault is.
// What makes a policy valid is for package check to say, so a file passes here only if a cluster takes it.
package queuefile

import (
	"time"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/config/yamlfile"
	"github.com/weftrm/weft/services/internal/model/check"
)

// Document is the keys of a queue file. Another kind of file can embed it.
type Document struct {
	Preemption       preemption                 `yaml:"preemption"`
	PreemptionGrace  yamlfile.At[time.Duration] `yaml:"preemption_grace"`
	SharedPartitions yamlfile.At[[]string]      `yaml:"shared_partitions"`
	Groups           map[string][]string        `yaml:"groups"`
	Placement        []yamlfile.At[rule]        `yaml:"placement"`
	branch
}

// branch is the keys that root has too.
type branch struct {
	Masters     yamlfile.At[limit]                `yaml:"masters"`
	MaxApps     yamlfile.At[int32]                `yaml:"max_apps"`
	MaxLifetime yamlfile.At[time.Duration]        `yaml:"max_lifetime"`
	Task        yamlfile.At[Size]                 `yaml:"task"`
	Submit      yamlfile.At[[]string]             `yaml:"submit" blank:"write [] for nobody, or leave the key out for its parent's list"`
	Admin       yamlfile.At[[]string]             `yaml:"admin"`
	Partitions  map[string]yamlfile.At[limits]    `yaml:"partitions"`
	Queues      yamlfile.At[[]yamlfile.At[queue]] `yaml:"queues"`

	LocalityWait LocalityWait `yaml:"locality_wait"`

	DefaultTimeout yamlfile.At[time.Duration] `yaml:"default_timeout"`
	MaxTimeout     yamlfile.At[time.Duration] `yaml:"max_timeout"`

	HalfLife    yamlfile.At[time.Duration] `yaml:"half_life"`
	MaxPriority yamlfile.At[int32]         `yaml:"max_priority"`
}

type queue struct {
	Name   yamlfile.At[string]  `yaml:"name"`
	Weight yamlfile.At[float64] `yaml:"weight"`
	bounds
	Policy    yamlfile.At[policy] `yaml:"policy"`
	Protected bool                `yaml:"protected"`
	branch
}

type bounds struct {
	Min     yamlfile.At[limit] `yaml:"min"`
	Max     yamlfile.At[limit] `yaml:"max"`
	UserMax yamlfile.At[limit] `yaml:"user_max"`
}

type limits struct {
	bounds
	Masters yamlfile.At[limit] `yaml:"masters"`
}

type rule struct {
	User  string `yaml:"user,omitempty"`
	Group string `yaml:"group,omitempty"`
	Queue string `yaml:"queue"`
}

// Load reads and checks a queue file. Every error is a [*yamlfile.Error].
func Load(path string) (*weftv1.QueueConfig, error) {
	var d Document
	if err := yamlfile.Load(path, &d); err != nil {
		return nil, err
	}
	if !d.HasQueues() { // applied, a file that was emptied by accident would drain every queue
		return nil, yamlfile.Errorf(path, 0, "the file has no queues; for just the one, write `queues: [{name: default}]`")
	}
	return d.Config(path)
}

// HasQueues reports whether the key queues is given.
func (d *Document) HasQueues() bool { return d.Queues.Line != 0 }

// Config checks a document that was read from the named file. With no queues, it has the one queue default.
func (d *Document) Config(file string) (*weftv1.QueueConfig, error) {
	c := converter{file: file, sources: map[string]source{}}
	config := c.document(d)
	if c.err != nil {
		return nil, c.err
	}
	if err := check.Queues(config); err != nil {
		return nil, c.locate(err)
	}
	return config, nil
}
