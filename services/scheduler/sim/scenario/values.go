package scenario

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/config/duration"
)

// ParseTime reads a time or a duration, such as 90s or 1h30m.
func ParseTime(text string) (time.Duration, error) {
	d, err := duration.Parse(text)
	if err != nil || d > Horizon {
		return 0, fmt.Errorf("%.80q is not a duration from 0s to 100 years, such as 500ms, 30s, 2h, 1d12h or HH:MM:SS", text)
	}
	return d, nil
}

type span time.Duration

func (s *span) UnmarshalText(text []byte) error {
	d, err := ParseTime(string(text))
	*s = span(d)
	return err
}

// listed is a span among others, where a comma too few or too many would make it another.
type listed span

var spacedParts = regexp.MustCompile(`(\pL|:\d+)\s+[\d.]`)

func (l *listed) UnmarshalText(text []byte) error {
	switch {
	case spacedParts.Match(text):
		return fmt.Errorf("%.80q could be one duration or several; put commas between several, and write one without spaces, as 1h30m", text)
	case string(text) == "0":
		return errors.New(`"0" has no unit; write 0s, or a fraction with a point, as 0.5s`)
	}
	return (*span)(l).UnmarshalText(text)
}

// length is how long a task runs.
type length time.Duration

func (l *length) UnmarshalText(text []byte) error {
	if strings.EqualFold(string(text), "forever") {
		*l = length(Forever)
		return nil
	}
	if err := (*span)(l).UnmarshalText(text); err != nil {
		return fmt.Errorf("%w, nor the word forever", err)
	}
	return nil
}

// MaxTasks is how many tasks a group may have, unless it is endless.
const MaxTasks = 1_000_000_000

type taskCount int64

func (c *taskCount) UnmarshalText(text []byte) error {
	if strings.EqualFold(string(text), "endless") {
		*c = Endless
		return nil
	}
	n, err := strconv.ParseInt(string(text), 10, 64)
	if err != nil || n < 0 || n > MaxTasks {
		return fmt.Errorf("%.80q is not a whole number from 0 to %d, nor the word endless", text, MaxTasks)
	}
	*c = taskCount(n)
	return nil
}

type scope weftv1.Constraint_Scope

func (s *scope) UnmarshalText(text []byte) error {
	value, ok := weftv1.Constraint_Scope_value[strings.ToUpper(string(text))]
	if !ok {
		return fmt.Errorf("%.80q is not node or rack", text)
	}
	*s = scope(value)
	return nil
}

type strictness weftv1.Locality_Value

func (s *strictness) UnmarshalText(text []byte) error {
	value := weftv1.Locality_Value(weftv1.Locality_Value_value[strings.ToUpper(string(text))])
	if value != weftv1.Locality_NODE && value != weftv1.Locality_RACK {
		return fmt.Errorf("%.80q is not node or rack", text)
	}
	*s = strictness(value)
	return nil
}
