// Package image runs a container's command in Docker, through the engine's API. The engine does as root whatever
// it is asked, so what a user wrote may become only the image's name, the command, its variables and its folder.
package image

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"

	"github.com/weftrm/weft/services/nodemanager/internal/devices"
	"github.com/weftrm/weft/services/nodemanager/internal/mounts"
)

// Task is what to run in an image.
type Task struct {
	Engine   Engine
	Image    string
	Args     []string
	Env      map[string]string
	Work     string   // the container's folder, which has the same path inside
	Temp     string   // its temporary folder, which is /tmp inside
	Dir      string   // where it runs, inside
	ReadOnly []string // further files of the node that it sees
	UID, GID uint32
	Groups   []uint32
	GPUs     []devices.ID
}

// Name returns the name of the Docker container for a work folder. Ids alone could be those of another
// cluster on the same engine.
func Name(id fmt.Stringer, work string) string {
	sum := sha256.Sum256([]byte(work))
	return fmt.Sprintf("weft-%s-%x", id, sum[:4])
}

// Check refuses text that the API, which is JSON, would change.
func (t *Task) Check() error {
	const why = "is not UTF-8, which is all that Docker can pass on"
	for _, text := range slices.Concat([]string{t.Image, t.Dir}, t.Args) {
		if !utf8.ValidString(text) {
			return fmt.Errorf("%.80q %s", text, why)
		}
	}
	for name, value := range t.Env {
		if !utf8.ValidString(name + "=" + value) {
			return fmt.Errorf("the variable %.80q %s", name, why) // others may read diagnostics, so not its value
		}
	}
	return nil
}

// MakeMountPoints makes those that lie in the container's /tmp, as they do if the node's folder is in the machine's. Docker would
// make them as root, and a manager that is not root could then never remove them.
func (t *Task) MakeMountPoints() (err error) {
	if os.Geteuid() == 0 {
		return nil
	}
	for _, path := range append([]string{t.Work}, t.ReadOnly...) {
		if below, ok := strings.CutPrefix(path, mounts.Tmp+"/"); ok {
			err = errors.Join(err, os.MkdirAll(filepath.Join(t.Temp, filepath.Dir(below)), 0o700)) // what is in a folder of ours, we can remove
		}
	}
	return err
}

// config takes the variables that the settings of Docker's command give to every container.
func (t *Task) config(common map[string]*string) *container.Config {
	env := map[string]string{}
	for name, value := range common {
		env[name] = *value
	}
	maps.Copy(env, t.Env)
	// Inside there are only its own GPUs, numbered from 0. Many images ask NVIDIA's runtime for all.
	env[devices.Variable], env["NVIDIA_VISIBLE_DEVICES"] = devices.List(devices.Indexes(len(t.GPUs))), "void"
	if len(t.GPUs) > 0 {
		env["NVIDIA_VISIBLE_DEVICES"] = devices.List(t.GPUs)
	}
	c := &container.Config{
		Image: t.Image, Entrypoint: []string{""}, Cmd: t.Args, WorkingDir: t.Dir, User: fmt.Sprintf("%d:%d", t.UID, t.GID),
		AttachStdout: true, AttachStderr: true, Healthcheck: &container.HealthConfig{Test: []string{"NONE"}},
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		c.Env = append(c.Env, name+"="+env[name])
	}
	return c
}

func (t *Task) hostConfig(resources container.Resources) *container.HostConfig {
	c := &container.HostConfig{
		Resources: resources, Init: new(true), NetworkMode: "host", LogConfig: container.LogConfig{Type: "none"},
		CapDrop: []string{"ALL"}, SecurityOpt: []string{"no-new-privileges"},
		// What it keeps in /dev/shm counts as its memory, whose limit, unlike this size, follows a resize.
		IpcMode: container.IPCModePrivate, ShmSize: t.Engine.Memory,
		Mounts: []mount.Mount{
			{Type: mount.TypeBind, Source: t.Temp, Target: mounts.Tmp},
			{Type: mount.TypeBind, Source: t.Work, Target: t.Work},
		},
	}
	for _, path := range t.ReadOnly {
		c.Mounts = append(c.Mounts, mount.Mount{Type: mount.TypeBind, Source: path, Target: path, ReadOnly: true})
	}
	for _, group := range t.Groups {
		c.GroupAdd = append(c.GroupAdd, strconv.FormatUint(uint64(group), 10))
	}
	if len(t.GPUs) > 0 {
		c.DeviceRequests = []container.DeviceRequest{{DeviceIDs: strings.Split(devices.List(t.GPUs), ","), Capabilities: [][]string{{"gpu"}}}}
	}
	return c
}
