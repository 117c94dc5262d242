package request

import (
	"fmt"
	"slices"

	"github.com/weftrm/weft/services/weft/internal/slurm/getopt"
)

// Refused returns an option that would change what runs, and that Weft cannot honour. Advice may be empty.
// An empty value asks for nothing, and is taken.
func Refused(long string, short byte, takes getopt.Takes, advice string) getopt.Option {
	return getopt.Option{Long: long, Short: short, Takes: takes, Set: func(value string) error {
		if takes == getopt.Value && value == "" {
			return nil
		}
		return refusal("--"+long, advice)
	}}
}

func refusal(what, advice string) error {
	if advice != "" {
		advice = "; " + advice
	}
	return failure{fmt.Errorf("%s is not supported by Weft%s", what, advice)}
}

// Ignored returns an option that does not change what runs, and gets a warning.
func (r *Request) Ignored(long string, short byte, takes getopt.Takes) getopt.Option {
	return getopt.Option{Long: long, Short: short, Takes: takes, Set: func(string) error {
		r.Warn("--" + long + " has no effect in Weft")
		return nil
	}}
}

// Warn adds a warning, once.
func (r *Request) Warn(text string) {
	if !slices.Contains(r.Warnings, text) {
		r.Warnings = append(r.Warnings, text)
	}
}

// only returns an option of which just one value is honoured, since that is what Weft always does.
func only(long string, short byte, honoured string) getopt.Option {
	return getopt.Option{Long: long, Short: short, Takes: getopt.Value, Set: func(value string) error {
		if value != honoured {
			return refusal("--"+long+"="+value, "only --"+long+"="+honoured+" is")
		}
		return nil
	}}
}

func (r *Request) unsupported() getopt.Table {
	const byAttribute = "give nodes attributes, and choose them with --constraint"
	table := getopt.Table{
		Refused("nodelist", 'w', getopt.Value, byAttribute),
		Refused("nodefile", 'F', getopt.Value, byAttribute),
		Refused("exclude", 'x', getopt.Value, byAttribute),
		Refused("hold", 'H', getopt.Nothing, "use --begin or --dependency"),
		Refused("clusters", 'M', getopt.Value, "choose the cluster with WEFT_CONFIG"),
		Refused("licenses", 'L', getopt.Value, "count them as a resource of nodes, and use --gres"),
		Refused("mincpus", 0, getopt.Value, "use --cpus-per-task"),
		Refused("overcommit", 'O', getopt.Nothing, ""),
		Refused("no-kill", 'k', getopt.Optional, ""),
		Refused("extra-node-info", 'B', getopt.Value, ""),
		Refused("core-spec", 'S', getopt.Value, ""),
		Refused("contiguous", 0, getopt.Nothing, ""),
		Refused("reboot", 0, getopt.Nothing, ""),
		Refused("test-only", 0, getopt.Nothing, ""),
		only("distribution", 'm', "block"),
		only("kill-on-invalid-dep", 0, "yes"),
		r.Ignored("oversubscribe", 's', getopt.Nothing),
		r.Ignored("spread-job", 0, getopt.Nothing),
		r.Ignored("use-min-nodes", 0, getopt.Nothing),
		r.Ignored("nice", 0, getopt.Optional),
		r.Ignored("propagate", 0, getopt.Optional),
		r.Ignored("get-user-env", 0, getopt.Optional),
	}
	for _, long := range []string{
		"batch", "bb", "bbf", "cluster-constraint", "container", "cores-per-socket", "deadline", "export-file", "gid",
		"gpus-per-socket", "network", "ntasks-per-socket", "reservation", "sockets-per-node", "thread-spec", "tmp", "uid",
	} {
		table = append(table, Refused(long, 0, getopt.Value, ""))
	}
	for _, long := range []string{
		"acctg-freq", "cpu-freq", "delay-boot", "gpu-bind", "gpu-freq", "gres-flags", "hint", "mail-type", "mail-user", "mcs-label",
		"mem-bind", "ntasks-per-core", "power", "prefer", "priority", "profile", "switches", "threads-per-core", "time-min",
		"wait-all-nodes", "wckey",
	} {
		table = append(table, r.Ignored(long, 0, getopt.Value))
	}
	return table
}
