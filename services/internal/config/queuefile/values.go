package queuefile

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/resource"
)

type preemption weftv1.QueueConfig_Preemption

func (p *preemption) UnmarshalText(text []byte) error {
	value, ok := weftv1.QueueConfig_Preemption_value[strings.ToUpper(string(text))]
	if !ok {
		return fmt.Errorf("%.80q is not min, fair or none", text)
	}
	*p = preemption(value)
	return nil
}

type policy weftv1.QueueSpec_Policy

func (p *policy) UnmarshalText(text []byte) error {
	value, ok := weftv1.QueueSpec_Policy_value[strings.ToUpper(string(text))]
	if !ok {
		return fmt.Errorf("%.80q is not fair, fair_apps or fifo", text)
	}
	*p = policy(value)
	return nil
}

type percent float64

var percentPattern = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)\pZ*%$`)

func (p *percent) UnmarshalText(text []byte) error {
	match := percentPattern.FindSubmatch(text)
	if match == nil {
		return fmt.Errorf("%.80q is not a limit; write a share with its sign, such as 40%% or 33.3%%, or a size, such as {memory: 64G, vcores: 16}", text)
	}
	value, err := strconv.ParseFloat(string(match[1]), 64)
	*p = percent(value)
	return err
}

// Size tells memory or vcores of 0 from those that are left out, which messages cannot.
type Size struct {
	read  resource.Size
	given bool
}

const leftOut = -1

// Form implements yamlfile.Forms.
func (s *Size) Form(bool) any {
	s.read, s.given = resource.Size{Memory: leftOut, VCores: leftOut}, true
	return &s.read
}

// Proto returns the size, with 0 for what is left out. It refuses a 0 that is written.
func (s Size) Proto() (*weftv1.Resources, error) {
	if s.given && (s.read.Memory == 0 || s.read.VCores == 0) {
		return nil, errors.New("memory and vcores cannot be 0, since every container needs some of each; give more, or leave the key out")
	}
	return resource.Size{Memory: max(s.read.Memory, 0), VCores: max(s.read.VCores, 0), Others: s.read.Others}.Proto(), nil
}

type limit struct {
	percent percent
	size    Size
}

func (l *limit) Form(single bool) any {
	if single {
		return &l.percent
	}
	return &l.size
}

// Millis returns a duration as messages hold it. It rounds up, since 0 there means no limit.
func Millis(d time.Duration) int64 {
	if d%time.Millisecond != 0 {
		return d.Milliseconds() + 1
	}
	return d.Milliseconds()
}
