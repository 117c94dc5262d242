package devices

import (
	"bytes"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/weftrm/weft/services/nodemanager/internal/confine"
)

// detectTime bounds each run of nvidia-smi, which a failed GPU can hang.
const detectTime = 30 * time.Second

// The driver's files for cards have one major number, and the minor numbers below its NV_MAX_DEVICES. Those that all
// its users share, such as /dev/nvidiactl, are far above.
const cardMajor, maxCards = 195, 32

// The lines of nvidia-smi -L. It goes on past a card that has failed, as its other reports may not.
var (
	cardLine   = regexp.MustCompile(`^GPU (\d+): .*\(UUID: (GPU-[^)]+)\)`)
	migLine    = regexp.MustCompile(`^\s*MIG .* Device +(\d+): \(UUID: (MIG-[^)]+)\)`)
	failedLine = regexp.MustCompile(`^(Unable to \w+ the device handle|GPU \d+: )`)
)

// Machine is what was found of a machine's GPUs.
type Machine struct {
	GPUs     []GPU   // those that work, in the order of nvidia-smi
	Problems []error // for the log

	cards  int  // how many nvidia-smi knows of
	failed bool // some of those cannot be used
	driver bool // the kernel has NVIDIA's driver
}

type card struct {
	index, uuid ID
	migs        map[string]ID // by their index on the card
}

// Detect asks nvidia-smi, if the machine has it. proc is /proc.
func Detect(ctx context.Context, proc fs.FS) (m Machine) {
	_, err := fs.Stat(proc, "driver/nvidia/gpus")
	m.driver = err == nil
	out, err := smi(ctx, "-L")
	if errors.Is(err, exec.ErrNotFound) {
		return m
	}
	cards := m.readList(string(out))
	if err != nil && !m.failed {
		m.Problems = append(m.Problems, err)
	}
	var asking sync.WaitGroup
	gpus, errs := make([][]GPU, len(cards)), make([]error, len(cards))
	for i, c := range cards {
		asking.Go(func() { gpus[i], errs[i] = c.describe(ctx, proc) })
	}
	asking.Wait()
	for i, err := range errs {
		m.GPUs = append(m.GPUs, gpus[i]...)
		if err != nil {
			m.fail(fmt.Errorf("GPU %s is left out: %w", cards[i].index, err))
		}
	}
	return m
}

func (m *Machine) fail(err error) { m.failed, m.Problems = true, append(m.Problems, err) }

func (m *Machine) readList(out string) (cards []card) {
	var migs map[string]ID // of the card above
	for line := range strings.Lines(out) {
		if match := cardLine.FindStringSubmatch(line); match != nil {
			migs = map[string]ID{}
			cards = append(cards, card{ID(match[1]), ID(match[2]), migs})
			m.cards++
		} else if match := migLine.FindStringSubmatch(line); match != nil && migs != nil {
			migs[match[1]] = ID(match[2])
		} else if failedLine.MatchString(line) {
			migs = nil
			m.fail(fmt.Errorf("a GPU is left out: nvidia-smi says %.200q", strings.TrimSpace(line)))
			m.cards++
		}
	}
	return cards
}

// report is a part of what nvidia-smi -q -x prints for one card.
type report struct {
	UUID    ID     `xml:"gpu>uuid"`
	Minor   string `xml:"gpu>minor_number"`
	MIGMode string `xml:"gpu>mig_mode>current_mig"`
	MIGs    []struct {
		Index   string `xml:"index"`
		GPU     string `xml:"gpu_instance_id"`
		Compute string `xml:"compute_instance_id"`
	} `xml:"gpu>mig_devices>mig_device"`
}

// describe returns the card itself, or its MIG devices.
func (c card) describe(ctx context.Context, proc fs.FS) (gpus []GPU, err error) {
	out, err := smi(ctx, "-q", "-x", "-i", string(c.index))
	if err != nil {
		return nil, err
	}
	var r report
	if xml.Unmarshal(out, &r) != nil || r.UUID != c.uuid {
		return nil, fmt.Errorf("nvidia-smi -q -x does not describe %s, but says %.200q", c.uuid, out)
	}
	whole := GPU{ID: c.uuid, index: c.index, card: c.uuid}
	if minor, err := strconv.ParseUint(r.Minor, 10, 8); err == nil { // under WSL a card has no file
		whole.files = []confine.Device{{Major: cardMajor, Minor: uint32(minor)}}
	}
	if r.MIGMode != "Enabled" {
		return []GPU{whole}, nil
	}
	caps := capabilities(proc, r.Minor)
	for _, device := range caps {
		whole.cardCaps = append(whole.cardCaps, device)
	}
	for _, mig := range r.MIGs {
		gpu := whole
		gpu.ID, gpu.instance = c.migs[mig.Index], ID(fmt.Sprintf("MIG-%s/%s/%s", c.uuid, mig.GPU, mig.Compute))
		gpu.files = nil
		gi, hasGI := caps["gi"+mig.GPU+"/access"]
		if ci, hasCI := caps["gi"+mig.GPU+"/ci"+mig.Compute+"/access"]; hasGI && hasCI {
			gpu.files = append(slices.Clone(whole.files), gi, ci)
		}
		if gpu.ID != "" {
			gpus = append(gpus, gpu)
		}
	}
	if len(gpus) == 0 {
		return nil, errors.New("it is in MIG mode, and has no MIG device")
	}
	return gpus, nil
}

// capabilities returns the files that give access to the MIG devices of the card with a minor number, by names such as
// gi1/ci0/access.
func capabilities(proc fs.FS, cardMinor string) map[string]confine.Device {
	pairs := func(name string, each func(first, second string)) {
		text, _ := fs.ReadFile(proc, name) // without it no file is known, which the log then says
		for line := range strings.Lines(string(text)) {
			if words := strings.Fields(line); len(words) == 2 {
				each(words[0], words[1])
			}
		}
	}
	var major uint64
	pairs("devices", func(number, driver string) {
		if driver == "nvidia-caps" {
			major, _ = strconv.ParseUint(number, 10, 32)
		}
	})
	caps := map[string]confine.Device{}
	pairs("driver/nvidia-caps/mig-minors", func(path, number string) {
		minor, err := strconv.ParseUint(number, 10, 32)
		if name, ok := strings.CutPrefix(path, "gpu"+cardMinor+"/"); ok && err == nil && major != 0 {
			caps[name] = confine.Device{Major: uint32(major), Minor: uint32(minor)}
		}
	})
	return caps
}

// smi returns what nvidia-smi printed even if it failed.
func smi(ctx context.Context, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, detectTime)
	defer cancel()
	cmd := exec.CommandContext(ctx, "nvidia-smi", args...)
	cmd.WaitDelay = time.Second
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		both := slices.Concat(stdout.Bytes(), stderr.Bytes())
		return both, fmt.Errorf("nvidia-smi %s: %w: %.200q", strings.Join(args, " "), err, bytes.TrimSpace(both))
	}
	return stdout.Bytes(), nil
}
