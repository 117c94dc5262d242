package resource

import (
	"fmt"
	"math/big"
	"regexp"
	"strings"
)

// Memory counts MiB.
type Memory int64

// Units of memory.
const (
	MiB Memory = 1
	GiB        = 1024 * MiB
	TiB        = 1024 * GiB
)

// Bytes returns the amount in bytes.
func (m Memory) Bytes() int64 { return int64(m) << 20 }

// Cores counts thousandths of a processor core. In JSON it is a number of cores, such as 0.5.
type Cores int64

// Units of processor.
const (
	Millicore Cores = 1
	Core            = 1000 * Millicore
)

var (
	memoryPattern = regexp.MustCompile(`(?i)^(\d+\.?\d*|\.\d+)\s*(?:([kmgt])i?b?)?$`)
	coresPattern  = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)$`)
	kibPerUnit    = map[string]int64{"k": 1, "": 1 << 10, "m": 1 << 10, "g": 1 << 20, "t": 1 << 30}
)

// ParseMemory reads sizes such as 512M, 512mb, 512Mi and 1.5G. Units count in powers of 1024, and a
// bare number is MiB. What is not a whole number of MiB, such as 0.1G, goes up to the next one.
func ParseMemory(s string) (Memory, error) {
	match := memoryPattern.FindStringSubmatch(strings.TrimSpace(s))
	if match == nil {
		return 0, fmt.Errorf("%q is not an amount of memory, such as 512M or 1.5G", s)
	}
	mib, _ := new(big.Rat).SetString(match[1])
	mib.Mul(mib, big.NewRat(kibPerUnit[strings.ToLower(match[2])], 1024))
	whole := new(big.Int).Quo(mib.Num(), mib.Denom())
	if !mib.IsInt() {
		whole.Add(whole, big.NewInt(1))
	}
	if !whole.IsInt64() {
		return 0, fmt.Errorf("%q is too much memory to count", s)
	}
	return Memory(whole.Int64()), nil
}

// ParseCores reads a number of cores, such as 2 or 0.25, in steps of 0.001.
func ParseCores(s string) (Cores, error) {
	number := coresPattern.FindString(strings.TrimSpace(s))
	if number == "" {
		return 0, fmt.Errorf("%q is not a number of vcores, such as 2 or 0.5", s)
	}
	milli, _ := new(big.Rat).SetString(number)
	milli.Mul(milli, big.NewRat(int64(Core), 1))
	switch {
	case !milli.IsInt():
		return 0, fmt.Errorf("%q vcores is finer than the smallest step, 0.001", s)
	case !milli.Num().IsInt64():
		return 0, fmt.Errorf("%q is too many vcores to count", s)
	}
	return Cores(milli.Num().Int64()), nil
}

// String is exact: it uses a larger unit only where two decimals are enough.
func (m Memory) String() string {
	unit, name := MiB, "MiB"
	switch {
	case m >= TiB && m%(TiB/4) == 0:
		unit, name = TiB, "TiB"
	case m >= GiB && m%(GiB/4) == 0:
		unit, name = GiB, "GiB"
	}
	return decimal(int64(m), int64(unit)) + " " + name
}

// decimal prints a fraction that three places can hold. A float would round one that is large.
func decimal(n, unit int64) string {
	return strings.TrimSuffix(strings.TrimRight(big.NewRat(n, unit).FloatString(3), "0"), ".")
}

// Float returns the number of cores.
func (c Cores) Float() float64 { return float64(c) / float64(Core) }

func (c Cores) String() string { return decimal(int64(c), int64(Core)) }

// MarshalJSON writes the number of cores.
func (c Cores) MarshalJSON() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalJSON reads a number of cores.
func (c *Cores) UnmarshalJSON(data []byte) (err error) {
	*c, err = ParseCores(string(data))
	return err
}
