// Package image runs a container's command in Docker. The container's process is then the docker client,
// which relays output, signals and the exit status. That client has the rights of the node manager, so
// nothing that a user wrote may reach its environment or be read as one of its flags.
package image

import (
	"crypto/sha256"
	"encoding/csv"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/weftrm/weft/services/nodemanager/internal/devices"
)

// maxEnvLine is a little under the longest line that the client reads from a file of variables.
const maxEnvLine = 60_000

// Task is what to run in an image.
type Task struct {
	Image    string
	Args     []string
	Env      map[string]string
	Work     string   // the container's folder, which has the same path inside
	Temp     string   // its temporary folder,
	TempAt   string   // and the path of that inside
	Dir      string   // where it runs, inside
	ReadOnly []string // further files of the node that it sees
	UID, GID uint32
	Groups   []uint32
	GPUs     []devices.ID
	EnvFile  string // where to write Env, out of every task's reach
}

// Name returns the name of the Docker container for a work folder. Ids alone could be those of another
// cluster on the same engine.
func Name(id fmt.Stringer, work string) string {
	sum := sha256.Sum256([]byte(work))
	return fmt.Sprintf("weft-%s-%x", id, sum[:4])
}

// Command returns the client's command line, but for the limits, which [Box.Command] adds.
func (t Task) Command() ([]string, error) {
	client, err := exec.LookPath("docker")
	if err != nil {
		return nil, fmt.Errorf("this node allows images, but cannot run them: %w", err)
	}
	args := []string{
		client, "run", "--init", "--entrypoint=", "--network=host", "--log-driver=none", "--no-healthcheck",
		"--cap-drop=ALL", "--security-opt=no-new-privileges", fmt.Sprintf("--user=%d:%d", t.UID, t.GID),
		"--workdir=" + t.Dir, "--mount=" + record("type=bind", "source="+t.Work, "target="+t.Work),
		"--mount=" + record("type=bind", "source="+t.Temp, "target="+t.TempAt),
	}
	for _, group := range t.Groups {
		args = append(args, "--group-add="+strconv.Itoa(int(group)))
	}
	for _, path := range t.ReadOnly {
		args = append(args, "--mount="+record("type=bind", "source="+path, "target="+path, "readonly"))
	}
	// Inside there are only its own GPUs, numbered from 0. Many images ask NVIDIA's runtime for all.
	env, inside := maps.Clone(t.Env), devices.Indexes(len(t.GPUs))
	env[devices.Variable], env["NVIDIA_VISIBLE_DEVICES"] = devices.List(inside), "void"
	if list := devices.List(t.GPUs); list != "" {
		args, env["NVIDIA_VISIBLE_DEVICES"] = append(args, "--gpus="+record("device="+list)), list
	}
	flags, err := writeEnv(t.EnvFile, env)
	if err != nil {
		return nil, err
	}
	args = slices.Concat(args, flags, []string{"--", t.Image}, t.Args)
	for _, arg := range args {
		if !utf8.ValidString(arg) {
			return nil, fmt.Errorf("%.80q is not UTF-8, which is all that Docker can pass on", arg)
		}
	}
	return args, nil
}

// writeEnv keeps variables off the command line, which all users can read, if a file can hold them.
func writeEnv(path string, env map[string]string) (flags []string, err error) {
	var file strings.Builder
	for _, name := range slices.Sorted(maps.Keys(env)) {
		entry := name + "=" + env[name]
		odd := strings.ContainsFunc(name, func(r rune) bool { return r == '#' || r > unicode.MaxASCII || unicode.IsSpace(r) })
		if odd || strings.ContainsAny(entry, "\r\n") || len(entry) > maxEnvLine || !utf8.ValidString(entry) {
			flags = append(flags, "--env="+entry)
		} else {
			file.WriteString(entry + "\n")
		}
	}
	return append(flags, "--env-file="+path), os.WriteFile(path, []byte(file.String()), 0o600)
}

// record writes the value of a flag that the client reads as CSV.
func record(fields ...string) string {
	var line strings.Builder
	_ = csv.NewWriter(&line).WriteAll([][]string{fields}) // a builder cannot fail
	return strings.TrimSuffix(line.String(), "\n")
}
