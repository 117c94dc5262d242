// Package devices finds a machine's NVIDIA GPUs, and assigns each to one container at a time.
package devices

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/weftrm/weft/services/nodemanager/internal/confine"
)

// Variable tells CUDA which GPUs a process may use.
const Variable = "CUDA_VISIBLE_DEVICES"

// ID names a GPU or a MIG device to CUDA. It is a UUID, or an index where no UUID is known.
type ID string

// UnmarshalJSON also takes a number, which is how the first release recorded an index.
func (id *ID) UnmarshalJSON(data []byte) error {
	if _, err := strconv.Atoi(string(data)); err == nil {
		*id = ID(data)
		return nil
	}
	return json.Unmarshal(data, (*string)(id))
}

func (id ID) isIndex() bool {
	_, err := strconv.ParseUint(string(id), 10, 31)
	return err == nil
}

func (id ID) isUUID() bool {
	return strings.HasPrefix(string(id), "GPU-") || strings.HasPrefix(string(id), "MIG-")
}

// Indexes returns the ids from 0 to count − 1.
func Indexes(count int) (gpus []ID) {
	for index := range count {
		gpus = append(gpus, ID(strconv.Itoa(index)))
	}
	return gpus
}

// List returns GPUs as [Variable] takes them.
func List(gpus []ID) string {
	words := make([]string, len(gpus))
	for i, gpu := range gpus {
		words[i] = string(gpu)
	}
	return strings.Join(words, ",")
}

// GPU is what one container can be assigned: a whole card, or one MIG device of a card that is divided.
type GPU struct {
	ID ID

	// The rest is empty for a GPU that is only declared.
	index, card ID               // those of its card
	instance    ID               // a MIG device's other name, MIG-<card>/<GPU instance>/<compute instance>
	files       []confine.Device // what a process opens to use it
	cardCaps    []confine.Device // the capabilities of every MIG device that its card has or could have
}

// Libraries returns the folders of this process's LD_LIBRARY_PATH that hold the driver's libraries.
func Libraries() (dirs []string) {
	for _, dir := range filepath.SplitList(os.Getenv("LD_LIBRARY_PATH")) {
		// The toolkit's stubs, which must never be loaded, have no version in their names.
		holds := slices.ContainsFunc([]string{"libcuda.so.1", "libnvidia-ml.so.1"}, func(name string) bool {
			_, err := os.Stat(filepath.Join(dir, name))
			return err == nil
		})
		if holds && filepath.IsAbs(dir) && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}
