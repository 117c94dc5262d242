package request

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weftrm/weft/services/weft/internal/batch"
	"github.com/weftrm/weft/services/weft/internal/slurm"
	"github.com/weftrm/weft/shared/client"
)

var errFeature = errors.New("Invalid feature specification") //nolint:staticcheck // Slurm's words

// place chooses the job's partition, its attributes and its size. Of a list of partitions, it takes the first that could hold it.
func (r *Request) place(ctx context.Context, c *client.Client, p *Plan) error {
	nodes, err := c.Nodes(ctx)
	if err != nil {
		return err
	}
	p.localNodes = batch.NodesOnThisMachine(nodes)
	for name := range r.Gres {
		if !slices.ContainsFunc(nodes, func(n client.Node) bool { return n.Capacity.Others[name] > 0 }) && r.Gres[name] > 0 {
			return ErrGres
		}
	}
	for name := range strings.SplitSeq(r.Job.Partition, ",") {
		p.Job.Partition = name
		if err = r.placeIn(ctx, c, p, nodes); !errors.Is(err, errNoFit) && !errors.Is(err, errFeature) {
			break
		}
	}
	return err
}

func (r *Request) placeIn(ctx context.Context, c *client.Client, p *Plan, all []client.Node) error {
	name := p.Job.Partition
	p.partition, p.queue, p.wait = name, r.Queue, true
	if !slices.ContainsFunc(all, func(n client.Node) bool { return n.Partition == name }) {
		p.partition = ""
	}
	if p.partition != name && name != slurm.DefaultPartition {
		// Slurm's partitions are limits as well as nodes, and in Weft limits belong to queues.
		queues, err := c.Queues(ctx, "")
		if err != nil {
			return err
		}
		named := func(q client.Queue) bool { return q.Leaf && strings.HasSuffix("."+q.Name, "."+name) }
		if r.Queue != "" || !slices.ContainsFunc(queues, named) {
			return &PartitionError{name}
		}
		p.queue = name
	}
	own := slices.DeleteFunc(slices.Clone(all), func(n client.Node) bool { return n.Partition != p.partition })
	err := r.placeOn(p, own)
	if err != nil && p.partition == "" && len(own) < len(all) {
		// A shared partition may lend the room. Only the scheduler knows, so the job must fail if it cannot be placed, and not wait.
		p.wait = false
		return r.placeOn(p, all)
	}
	return err
}

func (r *Request) placeOn(p *Plan, nodes []client.Node) error {
	if strings.ContainsAny(r.Constraint, "|[]*()") {
		return refusal("--constraint="+r.Constraint, "only features that are joined by & are")
	}
	p.attributes = map[string]string{}
	for _, feature := range strings.FieldsFunc(r.Constraint+"&"+r.gpuType, func(c rune) bool { return c == '&' || c == ',' }) {
		key, value, err := attributeOf(feature, nodes)
		if err != nil {
			return err
		}
		p.attributes[key] = value
		nodes = slices.DeleteFunc(slices.Clone(nodes), func(n client.Node) bool {
			has, ok := n.Attributes[key]
			return !ok || has != value
		})
	}
	return r.fit(&p.Job.Summary, nodes)
}

// attributeOf finds the attribute that a feature names: by KEY=VALUE, or by its key or its value alone if that is enough.
func attributeOf(feature string, nodes []client.Node) (key, value string, _ error) {
	found := map[string]bool{}
	for _, node := range nodes {
		for k, v := range node.Attributes {
			if feature == k || feature == v || feature == k+"="+v {
				key, value, found[k+"="+v] = k, v, true
			}
		}
	}
	switch len(found) {
	case 0:
		return "", "", fmt.Errorf("%w: no node that the job may use has the attribute %s", errFeature, feature)
	case 1:
		return key, value, nil
	}
	return "", "", fmt.Errorf("%w: %s could be any of %s", errFeature, feature, strings.Join(slices.Sorted(maps.Keys(found)), ", "))
}

// PartitionError is a partition that the cluster does not have.
type PartitionError struct{ Name string }

func (e *PartitionError) Error() string { return "Invalid partition name specified" }
