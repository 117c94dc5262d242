package cli

import (
	"github.com/spf13/cobra"

	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/shared/resource"
)

// NodeFlags give single entries of the tables node.resources and node.attributes.
type NodeFlags struct {
	memory, vcores     string
	others, attributes []string
}

// AddTo declares the flags.
func (f *NodeFlags) AddTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.attributes, "attribute", nil, "set the attribute `KEY=VALUE`, for weft run --constraint (repeatable)")
	flags.StringVar(&f.memory, "memory", "", "offer `SIZE` of memory (default: all of the machine's)")
	flags.StringVar(&f.vcores, "vcores", "", "offer `N` cores (default: all of the machine's)")
	flags.StringSliceVar(&f.others, "resource", nil, "offer `NAME=COUNT`, such as gpu=2 (repeatable)")
}

// Config returns what the flags say. Every error is a [UsageError].
func (f *NodeFlags) Config() (config.Node, error) {
	size, err := ParseCapacity(f.memory, f.vcores)
	if err != nil {
		return config.Node{}, err
	}
	if size.Others, err = ParseCounted(f.others); err != nil {
		return config.Node{}, UsageError{Err: err}
	}
	if err := check.Resources(size.Proto()); err != nil {
		return config.Node{}, Usagef("the node's size: %w", err)
	}
	attributes, err := ParseLabels("", "attribute", f.attributes)
	if err != nil {
		return config.Node{}, UsageError{Err: err}
	}
	return config.Node{Attributes: attributes, Capacity: size}, nil
}

// ParseCapacity leaves at zero what was not given, so zero itself is refused: it would mean the default.
func ParseCapacity(memory, vcores string) (size resource.Size, err error) {
	if memory != "" {
		if size.Memory, err = resource.ParseMemory(memory); err != nil {
			return size, Usagef("--memory: %w", err)
		}
	}
	if vcores != "" {
		if size.VCores, err = resource.ParseCores(vcores); err != nil {
			return size, Usagef("--vcores: %w", err)
		}
	}
	if memory != "" && size.Memory == 0 || vcores != "" && size.VCores == 0 {
		return size, Usagef("a node's --memory and --vcores must be more than 0")
	}
	return size, nil
}
