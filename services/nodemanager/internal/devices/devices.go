// Package devices finds a machine's NVIDIA GPUs, and lends each to one container at a time.
package devices

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/weftrm/weft/shared/ids"
)

// Variable tells CUDA which GPUs a process may use.
const Variable = "CUDA_VISIBLE_DEVICES"

// detectTime bounds nvidia-smi, which a failed GPU can hang.
const detectTime = 30 * time.Second

// Detect returns the indexes of the GPUs that this process may use: none on a machine without nvidia-smi,
// and only those that its own [Variable] names, if that is set.
func Detect(ctx context.Context) ([]int, error) {
	ctx, cancel := context.WithTimeout(ctx, detectTime)
	defer cancel()
	cmd := exec.CommandContext(ctx, "nvidia-smi", "--query-gpu=index,uuid", "--format=csv,noheader")
	cmd.WaitDelay = time.Second
	out, err := cmd.Output()
	if errors.Is(err, exec.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("nvidia-smi: %w: %.200q", err, out)
	}
	allowed, restricted := os.LookupEnv(Variable)
	var gpus []int
	for line := range strings.Lines(string(out)) {
		number, uuid, _ := strings.Cut(strings.TrimSpace(line), ", ")
		index, err := strconv.Atoi(number)
		if err != nil {
			return nil, fmt.Errorf("nvidia-smi printed %.200q, and not an index and a UUID", line)
		}
		names := func(entry string) bool {
			entry = strings.TrimSpace(entry)
			return entry == number || strings.HasPrefix(entry, "GPU-") && strings.HasPrefix(uuid, entry)
		}
		if !restricted || slices.ContainsFunc(strings.Split(allowed, ","), names) {
			gpus = append(gpus, index)
		}
	}
	return gpus, nil
}

// List returns GPUs as [Variable] takes them.
func List(gpus []int) string {
	words := make([]string, len(gpus))
	for i, gpu := range gpus {
		words[i] = strconv.Itoa(gpu)
	}
	return strings.Join(words, ",")
}

// Pool knows which container has each GPU. Several goroutines may use it at once.
type Pool struct {
	all []int

	mu      sync.Mutex
	holders map[int]ids.Container
	freed   chan struct{} // closed and replaced whenever a GPU comes back
}

// NewPool returns a pool in which all these GPUs are free.
func NewPool(gpus []int) *Pool {
	return &Pool{all: gpus, holders: map[int]ids.Container{}, freed: make(chan struct{})}
}

// Take lends count GPUs, and waits until that many are free. The scheduler may grant them before the
// processes of an opportunistic container that has them are gone.
func (p *Pool) Take(ctx context.Context, id ids.Container, count int) ([]int, error) {
	if count > len(p.all) {
		return nil, fmt.Errorf("it needs %d GPUs, and the node has only %d; lower the node's capacity", count, len(p.all))
	}
	for {
		gpus, freed := p.try(id, count)
		if freed == nil {
			return gpus, nil
		}
		select {
		case <-freed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (p *Pool) try(id ids.Container, count int) (gpus []int, freed <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, gpu := range p.all {
		if _, held := p.holders[gpu]; !held && len(gpus) < count {
			gpus = append(gpus, gpu)
		}
	}
	if len(gpus) < count {
		return nil, p.freed
	}
	for _, gpu := range gpus {
		p.holders[gpu] = id
	}
	return gpus, nil
}

// Restore notes the GPUs that an earlier manager lent. It must come before any Take.
func (p *Pool) Restore(id ids.Container, gpus []int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, gpu := range gpus {
		p.holders[gpu] = id
	}
}

// Release takes back the GPUs of a container that has no processes left, if it had any.
func (p *Pool) Release(id ids.Container) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for gpu, holder := range p.holders {
		if holder == id {
			delete(p.holders, gpu)
			close(p.freed)
			p.freed = make(chan struct{})
		}
	}
}
