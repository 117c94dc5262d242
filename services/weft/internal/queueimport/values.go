package queueimport

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
)

// setting is one value of the file. Nil is one that the file does not give.
type setting struct {
	name  string
	value string // untrimmed, since spaces count in an ACL
	line  int
}

func (s *setting) text() string {
	if s == nil {
		return ""
	}
	return strings.TrimSpace(s.value)
}

func (s *setting) is(word string) bool { return strings.EqualFold(s.text(), word) }

// Java's numbers may end in a letter for their type, and Hadoop's own docs write 0.5f.
var numberPattern = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?[fFdD]?$`)

const maxNumber = 64 // in bytes

// number reads text, which is a setting's value or a part of it.
func (im *importer) number(s *setting, text string) float64 {
	text = strings.TrimSpace(text)
	if len(text) <= maxNumber && numberPattern.MatchString(text) {
		if n, err := strconv.ParseFloat(strings.TrimRight(text, "fFdD"), 64); err == nil && math.Abs(n) <= math.MaxFloat32 {
			return n
		}
	}
	im.refuse(s, "%.80q is not a number, such as 40 or 0.5", text)
	return 0
}

func (im *importer) integer(s *setting) int64 {
	n, err := strconv.ParseInt(s.text(), 10, 64)
	if err != nil {
		im.refuse(s, "%.80q is not a whole number", s.text())
	}
	return n
}

func (im *importer) percentage(s *setting, text string) float64 {
	n := im.number(s, text)
	if n < 0 || n > 100 {
		im.refuse(s, "%.80q is not from 0 to 100", text)
	}
	return math.Abs(n) // -0 would be printed with its sign
}

func (im *importer) boolean(s *setting) bool {
	if !s.is("true") && !s.is("false") {
		im.approximate(s, "%.80q is neither true nor false, and is taken as false", s.text())
	}
	return s.is("true")
}

// list splits at commas, and drops spaces and empty items.
func list(text string) (items []string) {
	for item := range strings.SplitSeq(text, ",") {
		item = strings.TrimSpace(item)
		if item != "" {
			items = append(items, item)
		}
	}
	return items
}

// rounded keeps a computed share readable. It goes down, so that shares of a whole never add up to more.
func rounded(percent float64) float64 { return math.Floor(percent*1e4+1e-7) / 1e4 }

// roundedUp is for an upper limit, which must not keep out the last container that fits.
func roundedUp(percent float64) float64 { return math.Abs(math.Ceil(percent*1e4-1e-7)) / 1e4 }

func percentLimit(percent float64) *weftv1.Limit {
	return &weftv1.Limit{Kind: &weftv1.Limit_Percent{Percent: min(percent, 100)}}
}
