package request

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/weftrm/weft/services/weft/internal/slurm"
	"github.com/weftrm/weft/services/weft/internal/slurm/getopt"
	"github.com/weftrm/weft/shared/resource"
)

// countBits bounds every count, so that the product of any three fits.
const countBits = 20

// ErrGres is a counted resource that cannot be read, or that no node has.
var ErrGres error = failure{errors.New("Invalid generic resource (gres) specification")} //nolint:staticcheck // Slurm's words

// specified returns an option whose value is parsed into a variable.
func specified[T any](long string, short byte, to *T, parse func(string) (T, bool)) getopt.Option {
	return getopt.Option{Long: long, Short: short, Takes: getopt.Value, Set: func(text string) error {
		value, ok := parse(text)
		if !ok {
			return fmt.Errorf("Invalid --%s specification", long) //nolint:staticcheck // Slurm's words
		}
		*to = value
		return nil
	}}
}

func parseCount(text string) (int, bool) {
	n, err := strconv.ParseUint(text, 10, countBits)
	return int(n), err == nil
}

func count(long string, short byte, to *int) getopt.Option {
	return getopt.Option{Long: long, Short: short, Takes: getopt.Value, Set: func(text string) error {
		n, ok := parseCount(text)
		if !ok || n == 0 {
			return failure{fmt.Errorf("Invalid numeric value \"%s\" for --%s.", text, long)} //nolint:staticcheck,revive // Slurm's words
		}
		*to = n
		return nil
	}}
}

func (r *Request) setNodes(text string) error {
	first, last, isRange := strings.Cut(text, "-")
	if !isRange {
		last = first
	}
	least, ok1 := parseCount(first)
	most, ok2 := parseCount(last)
	switch {
	case !ok1 || !ok2:
		return fmt.Errorf("\"%s\" is not a valid node count", text)
	case most < least:
		return fmt.Errorf("Maximum node count %d is less than minimum node count %d", most, least) //nolint:staticcheck // Slurm's words
	case most == 0:
		return failure{errors.New("Node count specification invalid")} //nolint:staticcheck // Slurm's words
	}
	r.MinNodes, r.MaxNodes = least, most
	return nil
}

func (r *Request) setExclusive(value string) error {
	if value != "" {
		return refusal("--exclusive="+value, "")
	}
	r.Exclusive = true
	return nil
}

func (r *Request) memory(long string, unit MemoryUnit) getopt.Option {
	option := specified(long, 0, &r.Memory, parseMemory)
	parse := option.Set
	option.Set = func(text string) error {
		if r.MemoryUnit != "" && r.MemoryUnit != unit {
			return failure{errors.New("--mem, --mem-per-cpu, and --mem-per-gpu are mutually exclusive.")} //nolint:staticcheck,revive // Slurm's words
		}
		r.MemoryUnit = unit
		return parse(text)
	}
	return option
}

// parseMemory reads a whole number of MiB, or of the unit that follows it.
func parseMemory(text string) (resource.Memory, bool) {
	digits := strings.TrimRight(text, "KMGTBkmgtb")
	n, err := strconv.ParseUint(digits, 10, 32)
	var mib uint64
	switch strings.ToUpper(text[len(digits):]) {
	case "K", "KB":
		mib = (n + 1023) >> 10
	case "", "M", "MB":
		mib = n
	case "G", "GB":
		mib = n << 10
	case "T", "TB":
		mib = n << 20
	default:
		return 0, false
	}
	return resource.Memory(mib), err == nil && mib < 1<<32
}

// gpus returns an option whose value is a count, or a type and a count.
func (r *Request) gpus(long string, short byte, to *int64) getopt.Option {
	return getopt.Option{Long: long, Short: short, Takes: getopt.Value, Set: func(text string) error {
		if kind, digits, typed := strings.Cut(text, ":"); typed {
			r.gpuType, text = kind, digits
		}
		n, ok := parseCount(text)
		if !ok {
			return ErrGres
		}
		*to = int64(n)
		return nil
	}}
}

// setGres reads a list of NAME[:TYPE][:COUNT].
func (r *Request) setGres(list string) error {
	r.Gres = map[string]int64{}
	if list == "" || strings.EqualFold(list, "none") {
		return nil
	}
	for item := range strings.SplitSeq(list, ",") {
		parts, amount := strings.Split(strings.TrimPrefix(item, "gres:"), ":"), 1
		if n, counted := parseCount(parts[len(parts)-1]); counted && len(parts) > 1 {
			parts, amount = parts[:len(parts)-1], n
		}
		if len(parts) == 2 && parts[0] == resource.GPU {
			r.gpuType = parts[1]
		} else if len(parts) != 1 || parts[0] == "" {
			return ErrGres
		}
		r.Gres[parts[0]] += int64(amount)
	}
	return nil
}

func parseOpenMode(text string) (appends, ok bool) {
	text = strings.ToLower(text)
	return strings.HasPrefix(text, "a"), strings.HasPrefix(text, "a") || strings.HasPrefix(text, "t")
}

// parseWarning reads [B:]SIGNAL[@SECONDS].
func parseWarning(text string) (w slurm.Warning, ok bool) {
	if flags, rest, flagged := strings.Cut(text, ":"); flagged {
		if flags = strings.ToUpper(flags); flags == "" || strings.Trim(flags, "BR") != "" { // R is about reservations, of which there are none
			return w, false
		}
		w.BatchOnly, text = strings.Contains(flags, "B"), rest
	}
	name, digits, timed := strings.Cut(text, "@")
	if !timed {
		digits = "60"
	}
	seconds, err := strconv.ParseUint(digits, 10, 16)
	w.Before = time.Duration(seconds) * time.Second
	w.Signal, ok = slurm.ParseSignal(name)
	return w, ok && err == nil
}
