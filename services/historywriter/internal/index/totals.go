package index

import (
	"encoding/binary"
	"math"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/status"
)

// totals are the sums of one application. They are whole numbers, so that to take a thing away undoes adding it.
type totals struct {
	Things, Containers, Running, Failed int64
	MiBMillis, VCoreMillis, CPUMillis   int64
	NodeLocal, RackLocal, OffRack       int64
	AskedMiB, PeakMiB                   int64
	MemoryTenths                        [10]int64
}

// count adds a thing n times, which is 1 or -1.
func (s *totals) count(t *thing, n int64) {
	s.Things += n
	if t.kind != container {
		return
	}
	start, finish := t.asContainer()
	s.Containers += n
	switch start.GetLocality() {
	case weftv1.Locality_NODE:
		s.NodeLocal += n
	case weftv1.Locality_RACK:
		s.RackLocal += n
	case weftv1.Locality_ANY:
		s.OffRack += n
	default:
	}
	if finish == nil {
		s.Running += n
		return
	}
	if status.Exit(finish.GetExitStatus()).Failed() {
		s.Failed += n
	}
	s.MiBMillis += n * int64(math.Round(1000*finish.GetMemoryMibSeconds()))
	s.VCoreMillis += n * int64(math.Round(1000*finish.GetVcoreSeconds()))
	s.CPUMillis += n * finish.GetCpuMs()
	if asked, peak := start.GetResources().GetMemoryMib(), (finish.GetPeakMemoryBytes()+1<<20-1)>>20; asked > 0 && peak > 0 && !start.GetMaster() {
		s.AskedMiB += n * asked
		s.PeakMiB += n * peak
		s.MemoryTenths[min((10*peak-1)/asked, 9)] += n
	}
}

func (s *totals) fields() []*int64 {
	fields := []*int64{
		&s.Things, &s.Containers, &s.Running, &s.Failed, &s.MiBMillis, &s.VCoreMillis, &s.CPUMillis,
		&s.NodeLocal, &s.RackLocal, &s.OffRack, &s.AskedMiB, &s.PeakMiB,
	}
	for i := range s.MemoryTenths {
		fields = append(fields, &s.MemoryTenths[i])
	}
	return fields
}

func (s *totals) encode() (data []byte) {
	for _, field := range s.fields() {
		data = binary.AppendVarint(data, *field)
	}
	return data
}

// Scan implements [database/sql.Scanner].
func (s *totals) Scan(column any) error {
	data, _ := column.([]byte)
	for _, field := range s.fields() {
		value, n := binary.Varint(data)
		if n <= 0 {
			return errUnreadable
		}
		*field, data = value, data[n:]
	}
	return nil
}

func (s *totals) proto() *weftv1.HistoryTotals {
	return &weftv1.HistoryTotals{
		Containers: s.Containers, Running: s.Running, Failed: s.Failed,
		MemoryMibSeconds: float64(s.MiBMillis) / 1000, VcoreSeconds: float64(s.VCoreMillis) / 1000, CpuMs: s.CPUMillis,
		NodeLocal: s.NodeLocal, RackLocal: s.RackLocal, OffRack: s.OffRack,
		AskedMemoryMib: s.AskedMiB, PeakMemoryMib: s.PeakMiB, MemoryTenths: s.MemoryTenths[:],
	}
}
