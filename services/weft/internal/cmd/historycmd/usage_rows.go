package historycmd

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weftrm/weft/services/internal/system/lazyregexp"
	"github.com/weftrm/weft/services/weft/internal/cli"
	"github.com/weftrm/weft/shared/history"
)

// usageRow has only the keys that it is grouped by. It has no ratios, so that every figure can be added up.
type usageRow struct {
	Month *string `json:"month,omitempty"`
	Day   *string `json:"day,omitempty"`
	Group *string `json:"group,omitempty"`
	User  *string `json:"user,omitempty"`
	Queue *string `json:"queue,omitempty"`

	VCoreSeconds     float64 `json:"vcore_seconds"`
	MemoryMiBSeconds float64 `json:"memory_mib_seconds"`
	GPUSeconds       float64 `json:"gpu_seconds"`
	ContainerSeconds float64 `json:"container_seconds"`

	CPUSeconds               float64 `json:"cpu_seconds"`
	MeasuredVCoreSeconds     float64 `json:"measured_vcore_seconds"`
	PeakMemoryMiBSeconds     float64 `json:"peak_memory_mib_seconds"`
	MeasuredMemoryMiBSeconds float64 `json:"measured_memory_mib_seconds"`
}

func usageRows(keys []string, sums []history.Usage) []usageRow {
	key := func(name, value string) *string {
		if !slices.Contains(keys, name) {
			return nil
		}
		return &value
	}
	rows := []usageRow{}
	for _, s := range sums {
		rows = append(rows, usageRow{
			Month: key("month", s.From.UTC().Format(monthOnly)), Day: key("day", s.From.Local().Format(time.DateOnly)),
			Group: key("group", s.Group), User: key("user", string(s.User)), Queue: key("queue", s.Queue),
			VCoreSeconds: s.VCoreSeconds, MemoryMiBSeconds: s.MemoryMiBSeconds, GPUSeconds: s.GPUSeconds, ContainerSeconds: s.ContainerSeconds,
			CPUSeconds: s.CPUSeconds, MeasuredVCoreSeconds: s.MeasuredVCoreSeconds,
			PeakMemoryMiBSeconds: s.PeakMemoryMiBSeconds, MeasuredMemoryMiBSeconds: s.MeasuredMemoryMiBSeconds,
		})
	}
	return rows
}

// keys passes each name through a function, with what an empty one means.
func (r usageRow) keys(name func(text, empty string) string) (cells []string) {
	if period := cmp.Or(r.Month, r.Day); period != nil {
		cells = append(cells, *period)
	}
	if r.Group != nil {
		cells = append(cells, name(*r.Group, "(none)"))
	}
	for _, key := range []*string{r.User, r.Queue} {
		if key != nil {
			cells = append(cells, name(*key, "(unknown)"))
		}
	}
	return cells
}

func layOutSums(t *cli.Table, keys []string, rows []usageRow) {
	line := func(texts []string, rest ...any) {
		var cells []any
		for _, text := range texts {
			cells = append(cells, text)
		}
		t.Row(append(cells, rest...)...)
	}
	headings := strings.Replace(strings.ToUpper(strings.Join(keys, " ")), "MONTH", "MONTH-UTC", 1)
	line(strings.Fields(headings), "VCORE-HOURS", "GIB-HOURS", "GPU-HOURS", "CONTAINER-HOURS", "CPU-USED", "MEMORY-USED", "UNUSED-GIB-HOURS")
	hours := func(seconds float64) string { return fmt.Sprintf("%.3f", seconds/3600) }
	for _, r := range rows {
		unused := "-"
		if r.MeasuredMemoryMiBSeconds > 0 {
			unused = hours(max(r.MeasuredMemoryMiBSeconds-r.PeakMemoryMiBSeconds, 0) / 1024)
		}
		line(r.keys(func(name, empty string) string { return cmp.Or(name, empty) }),
			hours(r.VCoreSeconds), hours(r.MemoryMiBSeconds/1024), hours(r.GPUSeconds), hours(r.ContainerSeconds),
			percent(r.CPUSeconds, r.MeasuredVCoreSeconds), percent(r.PeakMemoryMiBSeconds, r.MeasuredMemoryMiBSeconds), unused)
	}
}

func percent(part, whole float64) string {
	if whole <= 0 {
		return "-"
	}
	return fmt.Sprintf("%.0f%%", 100*part/whole)
}

func writeUsageCSV(keys []string, rows []usageRow) error {
	records := [][]string{append(keys, "vcore_seconds", "memory_mib_seconds", "gpu_seconds", "container_seconds",
		"cpu_seconds", "measured_vcore_seconds", "peak_memory_mib_seconds", "measured_memory_mib_seconds")}
	for _, r := range rows {
		record := r.keys(func(name, _ string) string { return asText(name) })
		for _, seconds := range []float64{
			r.VCoreSeconds, r.MemoryMiBSeconds, r.GPUSeconds, r.ContainerSeconds,
			r.CPUSeconds, r.MeasuredVCoreSeconds, r.PeakMemoryMiBSeconds, r.MeasuredMemoryMiBSeconds,
		} {
			record = append(record, strconv.FormatFloat(seconds, 'f', 3, 64))
		}
		records = append(records, record)
	}
	return csv.NewWriter(os.Stdout).WriteAll(records)
}

// notText matches what a spreadsheet would take for a formula, a number, a truth or a date.
var notText = lazyregexp.New(`(?i)^(\PL|(true|false)$|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-./, ]*\d[-./, \d]*$)`)

// asText marks a name as text for a spreadsheet, if it needs that. To undo it, drop one leading apostrophe.
func asText(name string) string {
	if notText.MatchString(name) {
		return "'" + name
	}
	return name
}
