// Package sinfo is Slurm's command of that name, which lists partitions and nodes.
package sinfo

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weftrm/weft/services/weft/internal/slurm"
	"github.com/weftrm/weft/services/weft/internal/slurm/getopt"
	"github.com/weftrm/weft/services/weft/internal/slurm/hostlist"
	"github.com/weftrm/weft/services/weft/internal/slurm/layout"
	"github.com/weftrm/weft/services/weft/internal/slurm/nodes"
	"github.com/weftrm/weft/shared/client"
)

const help = `Usage: sinfo [OPTIONS]
List the partitions and nodes of a Weft cluster. Its queues count as partitions.

  -p, --partition=NAMES  only these partitions
  -n, --nodes=NODES      only these nodes
  -t, --states=STATES    only nodes in these states: idle, mixed, allocated, drain, draining, drained, down or maint
  -d, --dead             only nodes that do not answer
  -r, --responding       only those that do
  -R, --list-reasons     nodes that are out of service, and why
  -N, --Node             a line for each node
  -s, --summarize        a line for each partition
  -l, --long             print more
  -o, --format=FORMAT    what to print, such as "%P %D %C"
  -O, --Format=FIELDS    the same by name, such as Partition,Gres:30
  -S, --sort=LETTERS     the order, such as P,-c
  -h, --noheader         print no header

Example: sinfo -N -o "%N %T %c %m %G"`

type options struct {
	partitions, hosts, states, format, fields, sort              string
	dead, responding, reasons, eachNode, summary, long, noHeader bool
}

// Main runs the command, and returns its exit status.
func Main(ctx context.Context, args []string) int { return layout.ExitStatus("sinfo", run(ctx, args)) }

func run(ctx context.Context, args []string) error {
	var o options
	if err := o.parse(args); err != nil {
		return err
	}
	chosen, err := o.nodeFilter()
	if err != nil {
		return err
	}
	return slurm.UseCluster(ctx, func(ctx context.Context, c *client.Client) error {
		_, partitions, err := nodes.Read(ctx, c)
		if err != nil {
			return err
		}
		if named := layout.List(o.partitions); len(named) > 0 {
			partitions = slices.DeleteFunc(partitions, func(p *nodes.Partition) bool { return !slices.Contains(named, p.Name) })
		}
		return o.print(partitions, chosen)
	})
}

func (o *options) parse(args []string) error {
	table := slices.Concat(getopt.Table{
		{Long: "format", Short: 'o', Takes: getopt.Value, Set: func(text string) error { o.format, o.fields = text, ""; return nil }},
		{Long: "Format", Short: 'O', Takes: getopt.Value, Set: func(text string) error { o.format, o.fields = "", text; return nil }},
		getopt.Text("partition", 'p', &o.partitions), getopt.Text("nodes", 'n', &o.hosts), getopt.Text("states", 't', &o.states), getopt.Text("sort", 'S', &o.sort),
		getopt.Flag("dead", 'd', &o.dead), getopt.Flag("responding", 'r', &o.responding), getopt.Flag("list-reasons", 'R', &o.reasons),
		getopt.Flag("Node", 'N', &o.eachNode), getopt.Flag("summarize", 's', &o.summary), getopt.Flag("long", 'l', &o.long), getopt.Flag("noheader", 'h', &o.noHeader),
	}, layout.HelpOptions(help, 0), layout.Needless("all/a exact/e hide local noconvert"),
		layout.Refused("clusters/M federation iterate/i json reservation/T verbose/v yaml"))
	if err := layout.FromEnvironment(table, "SINFO_FORMAT=format SINFO_PARTITION=partition SINFO_SORT=sort"); err != nil {
		return err
	}
	others, err := table.ParseAll(args)
	if err == nil && len(others) > 0 {
		return fmt.Errorf("unknown arguments: %q", others)
	}
	return err
}

func (o *options) nodeFilter() (func(*nodes.Node) bool, error) {
	hosts, err := hostlist.Expand(o.hosts)
	if err != nil {
		return nil, err
	}
	var states []nodes.State
	for _, text := range layout.List(o.states) {
		meant, known := map[string][]nodes.State{
			"idle": {nodes.Idle}, "mix": {nodes.Mixed}, "mixed": {nodes.Mixed}, "alloc": {nodes.Allocated, nodes.Mixed}, "allocated": {nodes.Allocated, nodes.Mixed},
			"drain": {nodes.Draining, nodes.Drained}, "drng": {nodes.Draining}, "draining": {nodes.Draining}, "drained": {nodes.Drained},
			"down": {nodes.Down}, "no_respond": {nodes.Down}, "maint": {nodes.Maintenance},
		}[strings.ToLower(text)]
		if !known {
			return nil, fmt.Errorf("Bad state string: %q; --help lists those that a node can have on Weft", text) //nolint:staticcheck // Slurm's words
		}
		states = append(states, meant...)
	}
	return func(n *nodes.Node) bool {
		down := n.Condition() == nodes.Down
		return (len(hosts) == 0 || slices.Contains(hosts, string(n.Name))) && (len(states) == 0 || slices.Contains(states, n.Condition())) &&
			(down || !o.dead) && (!down || !o.responding) && (!o.reasons || !n.InService())
	}, nil
}

func (o *options) usualFormat() string {
	switch {
	case o.summary:
		return "%#P %.5a %.10l %.16F %N"
	case o.eachNode && o.long:
		return "%#N %.6D %.#P %.11T %4c %.8z %.6m %.8d %.6w %.8f %20E"
	case o.eachNode:
		return "%#N %.6D %.#P %6t"
	case o.reasons && o.long:
		return "%20E %12u %19H %6t %N"
	case o.reasons:
		return "%20E %9u %19H %N"
	case o.long:
		return "%#P %.5a %.10l %.10s %.4r %.8h %.10g %.6D %.11T %N"
	}
	return "%#P %.5a %.10l %.6D %.6t %N"
}

// chooseFormat makes %#P and %#N as wide as the longest name.
func (o *options) chooseFormat(partitions []*nodes.Partition) (layout.Format[*group], error) {
	if o.fields != "" {
		return allFields().Long(o.fields)
	}
	partition, node := len("PARTITION"), len("NODELIST")
	for _, p := range partitions {
		partition = max(partition, len(starred(p)))
		for _, n := range p.Nodes {
			node = max(node, len(n.Name))
		}
	}
	widths := strings.NewReplacer("#P", strconv.Itoa(partition)+"P", "#R", strconv.Itoa(partition)+"R", "#N", strconv.Itoa(node+1)+"N")
	return allFields().Short(widths.Replace(cmp.Or(o.format, o.usualFormat())))
}

func (o *options) print(partitions []*nodes.Partition, chosen func(*nodes.Node) bool) error {
	format, err := o.chooseFormat(partitions)
	if err != nil {
		return err
	}
	if o.eachNode {
		o.sort = cmp.Or(o.sort, "N")
	}
	order, err := allFields().Order(strings.ReplaceAll(o.sort, "#P", "")) // which is the order that they have
	if err != nil {
		return err
	}
	groups := o.groups(format, partitions, chosen)
	slices.SortStableFunc(groups, order)
	if o.long && !o.noHeader {
		fmt.Println(layout.Heading(time.Now()))
	}
	return format.Print(!o.noHeader, groups)
}

func (o *options) groups(format layout.Format[*group], partitions []*nodes.Partition, chosen func(*nodes.Node) bool) (groups []*group) {
	type member struct {
		*group
		*nodes.Node
	}
	byText, counted := map[string]*group{}, map[member]bool{}
	for _, p := range partitions {
		empty := true
		for _, n := range p.Nodes {
			if !chosen(n) {
				continue
			}
			text := o.likeness(format, &group{p, []*nodes.Node{n}})
			if byText[text] == nil {
				byText[text] = &group{partition: p}
				groups = append(groups, byText[text])
			}
			if g := byText[text]; !counted[member{g, n}] {
				g.nodes, counted[member{g, n}] = append(g.nodes, n), true
			}
			empty = false
		}
		if empty && !o.eachNode && format.Has("partition", "partitionname") {
			groups = append(groups, &group{partition: p})
		}
	}
	return groups
}

// likeness returns a text that two nodes share if they go on one line.
func (o *options) likeness(format layout.Format[*group], one *group) string {
	var texts []string
	if o.eachNode {
		texts = append(texts, string(one.nodes[0].Name), one.partition.Name)
	}
	for _, c := range format.Columns {
		if !slices.Contains(sums, c.Name) {
			texts = append(texts, c.Text(one))
		}
	}
	return strings.Join(texts, "\x00")
}
