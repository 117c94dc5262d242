package confine

import (
	"errors"

	"github.com/weftrm/weft/shared/resource"
)

func openCgroups(string) (*Pen, error) { return nil, errors.New("macOS has no cgroups") }

// Delegated is false where there are no cgroups.
func Delegated() bool { return false }

// Kill has nothing to do where there are no cgroups.
func Kill(string) {}

// Measure cannot see into the virtual machine in which Docker runs here.
func Measure(int, resource.Memory) Usage { return Usage{} }
