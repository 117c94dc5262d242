package cli

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/weftrm/weft/services/internal/config/duration"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/shared/apierr"
)

// ParseLabels checks the value of --partition, and reads those of a flag that gives attributes.
func ParseLabels(partition, flag string, pairs []string) (map[string]string, error) {
	if !utf8.ValidString(partition) {
		return nil, fmt.Errorf("--partition: %.80q is not UTF-8", partition)
	}
	if err := check.Labels(partition, nil); err != nil {
		return nil, FlagError(err)
	}
	attributes := map[string]string{}
	for _, text := range pairs {
		key, value, ok := strings.Cut(text, "=")
		key, value = strings.TrimSpace(key), strings.TrimSpace(value)
		switch earlier, twice := attributes[key]; {
		case !ok || key == "" || !utf8.ValidString(text):
			return nil, fmt.Errorf("--%s: %.80q is not KEY=VALUE, such as disk=ssd", flag, text)
		case strings.ContainsAny(key, "!<>") || strings.Contains(value, "="): // as in a!=b, a==b and a=b,c=d
			return nil, fmt.Errorf("--%s: %.80q is not one KEY=VALUE; only = compares, and each pair needs its own --%[1]s", flag, text)
		case twice && earlier != value:
			return nil, fmt.Errorf("--%s: %.80q cannot be both %.80q and %.80q", flag, key, earlier, value)
		}
		attributes[key] = value
	}
	if err := check.Labels("", attributes); err != nil {
		return nil, fmt.Errorf("--%s: %w", flag, err)
	}
	return attributes, nil
}

// ParseCounted reads the values of --resource.
func ParseCounted(pairs []string) (map[string]int64, error) {
	counts := map[string]int64{}
	for _, text := range pairs {
		name, value, _ := strings.Cut(text, "=")
		name = strings.ToLower(strings.TrimSpace(name))
		count, err := strconv.ParseInt(strings.TrimSpace(value), 10, 64)
		switch {
		case name == "memory" || name == "vcores":
			return nil, fmt.Errorf("--resource: %s has its own flag, --%[1]s", name)
		case name == "" || err != nil || count < 0:
			return nil, fmt.Errorf("--resource: %q is not a name and a whole number, such as gpu=1", text)
		}
		counts[name] = count
	}
	return counts, nil
}

// FlagError names the flag in place of the field of a request that it fills.
func FlagError(err error) error {
	refusal, ok := errors.AsType[*apierr.Error](err)
	if !ok {
		return err
	}
	flag := refusal.Field
	if flag == "memory_mib" {
		flag = "memory, in MiB"
	} else if kind, ok := strings.CutPrefix(flag, "others"); ok {
		flag = "resource" + strings.Replace(kind, ".", " ", 1)
	} else if strings.HasPrefix(flag, "outputs") {
		flag = "output"
	}
	return fmt.Errorf("--%s: %s", flag, refusal.Message)
}

// ParsePriority reads an application's priority.
func ParsePriority(text string) (int32, error) {
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil || n < 0 {
		return 0, fmt.Errorf("a priority is a whole number from 0 to %d, not %.80q", math.MaxInt32, text)
	}
	return int32(n), nil
}

// DurationFlag is a length of time, of 0 or more.
type DurationFlag time.Duration

// Type names the value in help.
func (*DurationFlag) Type() string { return "duration" }

func (f *DurationFlag) String() string {
	if *f == 0 {
		return "0" // which help takes for no default
	}
	return time.Duration(*f).String()
}

// Set reads the text of the flag.
func (f *DurationFlag) Set(text string) error {
	d, err := duration.Parse(text)
	*f = DurationFlag(d)
	return err
}
