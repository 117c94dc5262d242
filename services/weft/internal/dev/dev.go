// Package dev runs a whole cluster in one process: a NATS server, every service and some nodes.
// They are built as they are when each runs alone, and meet only on NATS, which they reach with no socket.
package dev

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/service/host"
	"github.com/weftrm/weft/services/internal/system/durable"
	"github.com/weftrm/weft/services/weft/internal/clusterdir"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/resource"
)

// MaxNodes is the most nodes that one process runs.
const MaxNodes = 1000

const (
	// roomForMasters is added to a node's share of the cores, so that masters take no task's place.
	roomForMasters = resource.Core / 2

	// leastMemory holds a task of the default size and its master, however many nodes share the machine.
	leastMemory = resource.GiB + 256*resource.MiB
)

// Options describe a cluster. Only Dir is required.
type Options struct {
	Dir        string        // where it is kept; a cluster that is there goes on where it was
	Nodes      int           // 1 by default
	Capacity   resource.Size // of each node; a field that is zero is a share of the machine
	Limits     config.Limits
	Temporary  bool                // it serves one job: nothing outlives this process, and a disk that is nearly full stops nothing
	IgnoreGPUs bool                // see [config.Node]
	Port       int                 // 0 is the port that it had last time if that is free, or else any
	Queues     *weftv1.QueueConfig // nil keeps those that it has
	Web        bool                // it serves the pages and the HTTP API
	Yarn       bool                // it runs the Hadoop gateway, on loopback
	AnyPorts   bool                // a new gateway passes over YARN's usual ports
	Settings   []config.Override   // for the services, in place of what its file says
	Log        *zap.Logger
}

// Cluster is a running cluster.
type Cluster struct {
	dir  clusterdir.Dir
	log  *zap.Logger
	done <-chan struct{}
	end  context.CancelFunc
	undo []func() error // for each step of the start, in order
	stop func() error

	whole    bool           // it has every service and its nodes
	embedded *host.Embedded // nil unless it is whole: the services of a bare one connect as they would from elsewhere
}

// Start returns once the cluster takes work, and its client file is written. ctx bounds only that.
func Start(ctx context.Context, o Options) (*Cluster, error) {
	nodes, err := planNodes(clusterdir.Dir(o.Dir), o)
	if err != nil {
		return nil, err
	}
	return launch(ctx, o, nodes, func(ctx context.Context, c *Cluster, cfg config.Config) error {
		return c.startServices(ctx, cfg, host.CurrentUser(), nodes, o)
	})
}

// StartBare runs NATS and some of the [Central] services, for a caller that brings the rest and the nodes.
// It does not wait for the services to answer.
func StartBare(ctx context.Context, dir string, services []host.Service, log *zap.Logger) (*Cluster, error) {
	return launch(ctx, Options{Dir: dir, Log: log}, nil, func(ctx context.Context, c *Cluster, cfg config.Config) error {
		start := c.newTier(ctx)
		for _, service := range services {
			start(service, cfg, c.log)
		}
		return nil
	})
}

// startFunc starts what runs on a cluster's NATS.
type startFunc func(context.Context, *Cluster, config.Config) error

func launch(ctx context.Context, o Options, nodes []config.Node, services startFunc) (*Cluster, error) {
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	c := &Cluster{dir: clusterdir.Dir(o.Dir), log: cmp.Or(o.Log, zap.NewNop()), done: life.Done(), end: end, whole: len(nodes) > 0}
	c.stop = sync.OnceValue(c.shutdown)

	starting, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(life, cancel)()
	if err := c.start(starting, o, nodes, services); err != nil {
		// A service that fails ends the wait for it, and has the better account of why.
		return nil, cmp.Or(c.Stop(), err)
	}
	return c, nil
}

// ClientConfig returns the path of the file with which clients find the cluster.
func (c *Cluster) ClientConfig() string { return c.dir.Client() }

// HadoopConf returns the folder with which Hadoop's clients find the gateway, if there is one.
func (c *Cluster) HadoopConf() string { return c.dir.HadoopConf() }

// Done is closed when a part of the cluster fails, or Stop is called. Stop then says which part.
func (c *Cluster) Done() <-chan struct{} { return c.done }

// Stop stops the nodes, so that they can report their containers' ends, then the services, then NATS.
func (c *Cluster) Stop() error { return c.stop() }

func (c *Cluster) shutdown() error {
	c.end()
	var err error
	for _, undo := range slices.Backward(c.undo) {
		err = errors.Join(err, undo())
	}
	return err
}

func (c *Cluster) start(ctx context.Context, o Options, nodes []config.Node, services startFunc) error {
	host.ExpectBulk() // as its services would, but before the start has made garbage to collect
	if o.Temporary {
		forget := durable.Scratch(o.Dir)
		c.undo = append(c.undo, func() error { forget(); return nil })
	}
	user := host.CurrentUser()
	if err := c.openFolder(user, nodes); err != nil {
		return err
	}
	cfg, err := c.loadConfig(o)
	if err != nil {
		return err
	}
	port, err := c.startNATS(o.Port, cfg.URL)
	if err != nil {
		return err
	}
	if url := clusterdir.URL(port); cfg.URL != url {
		cfg.URL = url
		if err := c.dir.SetPort(port); err != nil {
			return err
		}
	}
	if err := services(ctx, c, cfg); err != nil {
		return err
	}
	c.undo = append(c.undo, c.removeClient)
	return c.dir.WriteClient(user, port)
}

func planNodes(dir clusterdir.Dir, o Options) ([]config.Node, error) {
	count := cmp.Or(o.Nodes, 1)
	if count < 1 || count > MaxNodes {
		return nil, fmt.Errorf("a cluster in one process has from 1 to %d nodes, not %d", MaxNodes, count)
	}
	machine, err := config.Machine()
	if err != nil {
		return nil, err
	}
	size := o.Capacity
	size.Memory = cmp.Or(size.Memory, max(leastMemory, machine.Memory/resource.Memory(count)))
	size.VCores = cmp.Or(size.VCores, max(resource.Core, machine.VCores/resource.Cores(count))+roomForMasters)
	onStop := config.OnStopKill
	if o.Temporary {
		onStop = config.OnStopAbandon
	}
	nodes := make([]config.Node, count)
	for i := range nodes {
		name := ids.Node("node" + strconv.Itoa(i))
		nodes[i] = config.Node{Name: name, Dir: dir.NodeDir(name), Capacity: size, Limits: o.Limits, RunAs: config.RunAsSelf, OnStop: onStop}
		nodes[i].IgnoreGPUs = o.IgnoreGPUs
		size.Others = map[string]int64{resource.GPU: 0} // the machine's are the first node's
	}
	return nodes, nil
}

// startServices starts the nodes beside the rest, unless they must come after the queues or the gateway.
func (c *Cluster) startServices(ctx context.Context, cfg config.Config, user ids.User, nodes []config.Node, o Options) error {
	services := c.newTier(ctx)
	for _, service := range central {
		services(service, cfg, c.log)
	}
	if o.Web {
		services(webService, cfg, c.log)
	}
	probe, err := newProbe(cfg.URL, c.dir.Credentials(), user, nodes[0].Name)
	if err != nil {
		return err
	}
	defer probe.close()
	ctx, cancel := context.WithTimeout(ctx, startTime+cfg.Timeouts.Lease)
	defer cancel()
	if o.Queues != nil || o.Yarn {
		if err := probe.services(ctx, o.Web); err != nil {
			return err
		}
	}
	if o.Queues != nil { // before there are nodes, so that what waits from the last run is placed by the new rules
		if err := probe.applyQueues(ctx, o.Queues); err != nil {
			return fmt.Errorf("apply the queues: %w", err)
		}
	}
	var listeners map[ids.Node]config.Yarn
	if o.Yarn {
		if listeners, err = c.startGateway(ctx, cfg, user, namesOf(nodes), o.AnyPorts); err != nil {
			return err
		}
	}
	managers := c.newTier(ctx)
	for _, node := range nodes {
		own, err := config.Load(c.dir.Config(), node)
		if err != nil {
			return err
		}
		if o.Temporary {
			own.Node.Health.DiskLimit = 0
		}
		own.Yarn = listeners[node.Name]
		own.Yarn.HDFS = cfg.Yarn.HDFS // which needs no gateway
		managers(nodeManager, own, c.log.Named(string(node.Name)))
	}
	if err := probe.nodes(ctx, namesOf(nodes)); err != nil {
		return err
	}
	if err := probe.services(ctx, o.Web); err != nil {
		return err
	}
	return probe.listing(ctx, namesOf(nodes))
}

// newTier returns a function that starts services. They stop together, before earlier tiers do.
func (c *Cluster) newTier(ctx context.Context) func(host.Service, config.Config, *zap.Logger) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var group errgroup.Group
	c.undo = append(c.undo, func() error {
		cancel()
		return group.Wait()
	})
	return func(service host.Service, cfg config.Config, log *zap.Logger) {
		service.Embedded = c.embedded
		group.Go(func() error {
			defer c.end()
			return host.Run(ctx, service, cfg, log)
		})
	}
}

func namesOf(nodes []config.Node) []ids.Node {
	names := make([]ids.Node, len(nodes))
	for i, node := range nodes {
		names[i] = node.Name
	}
	return names
}
