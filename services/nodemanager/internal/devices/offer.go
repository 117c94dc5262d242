package devices

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/weftrm/weft/services/nodemanager/internal/confine"
)

// maxDeclared bounds the indexes that are made up for a declared number.
const maxDeclared = 1024

// Offer returns a pool of the GPUs that this process's own [Variable] allows, and of no more than were declared, unless
// that is nil. Where nvidia-smi knows of no card, it takes the operator's word for how many there are.
// The error is only a warning.
func (m Machine) Offer(declared *int64) (*Pool, error) {
	gpus, err := m.GPUs, error(nil)
	list, restricted := os.LookupEnv(Variable)
	unseen := m.cards == 0 && declared != nil && *declared > 0
	switch {
	case unseen && restricted:
		gpus, err = choose(list, func(entry ID) ([]GPU, bool) { return []GPU{{ID: entry}}, entry.isIndex() || entry.isUUID() })
	case unseen:
		for _, id := range Indexes(int(min(*declared, maxDeclared))) {
			gpus = append(gpus, GPU{ID: id})
		}
	case restricted && m.cards > 0:
		gpus, err = choose(list, m.named)
	}
	if declared != nil {
		gpus = gpus[:min(int64(len(gpus)), *declared)]
	}
	pool := newPool(gpus)
	switch {
	case slices.ContainsFunc(gpus, func(g GPU) bool { return g.files == nil }):
		pool.unguarded = errors.New("nvidia-smi and the driver do not say which device files they have")
	case m.cards > 0 || m.driver:
		pool.guarded = m.files()
	}
	return pool, err
}

// choose reads a value of [Variable] as CUDA does: up to the first entry that is not valid.
func choose(list string, named func(ID) (gpus []GPU, valid bool)) (chosen []GPU, err error) {
	for entry := range strings.SplitSeq(list, ",") {
		entry = strings.TrimSpace(entry)
		gpus, valid := named(ID(entry))
		if !valid {
			if entry != "" && entry != "-1" { // the usual ways to say "no more"
				err = fmt.Errorf("%.80q in %s does not name one GPU, so it and all after it are left out, as CUDA leaves them out", entry, Variable)
			}
			break
		}
		for _, gpu := range gpus {
			if !slices.ContainsFunc(chosen, func(g GPU) bool { return g.ID == gpu.ID }) {
				chosen = append(chosen, gpu)
			}
		}
	}
	return chosen, err
}

// named takes an index, a UUID, or as much of the start of one as no other shares. A card stands for all its MIG devices.
func (m Machine) named(entry ID) (gpus []GPU, valid bool) {
	starts := func(id ID) bool { return entry.isUUID() && strings.HasPrefix(string(id), string(entry)) }
	meanings := map[ID]bool{}
	for _, gpu := range m.GPUs {
		switch {
		case entry == gpu.index || starts(gpu.card):
			meanings[gpu.card] = true
		case starts(gpu.ID) || entry != "" && entry == gpu.instance:
			meanings[gpu.ID] = true
		default:
			continue
		}
		gpus = append(gpus, gpu)
	}
	if len(gpus) == 0 { // it may be the card that has failed, which must not take those after it along
		return nil, m.failed && (entry.isIndex() || entry.isUUID())
	}
	return gpus, len(meanings) == 1
}

// files returns those of every GPU, offered or not. A card that has failed does not tell which is its own, so
// they include all that a card can have.
func (m Machine) files() (files []confine.Device) {
	for minor := range uint32(maxCards) {
		files = append(files, confine.Device{Major: cardMajor, Minor: minor})
	}
	for _, gpu := range m.GPUs {
		files = append(files, gpu.files...)
	}
	return files
}
