package confine

import "github.com/weftrm/weft/shared/resource"

// Foreign is always empty here, since Docker runs in a virtual machine that cannot be seen into.
type Foreign struct{}

// ForeignOf finds none.
func ForeignOf(int, string) Foreign { return Foreign{} }

// ForeignAt finds none.
func ForeignAt(string) Foreign { return Foreign{} }

// Measure measures nothing.
func (Foreign) Measure(resource.Memory) Usage { return Usage{} }

// Empty is true.
func (Foreign) Empty() bool { return true }

// Weight is 0.
func (Foreign) Weight() int64 { return 0 }

// OOMKills is 0.
func (Foreign) OOMKills() int64 { return 0 }

// KillTogether does nothing.
func (Foreign) KillTogether() {}
