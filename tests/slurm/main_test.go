// Package slurm tests Slurm's commands on Weft. Real clients, and the comparison with real Slurm, are in tests/lab.
package slurm

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
)

func TestMain(m *testing.M) { cluster.QuickMain(m) }

// site is a user of a cluster, with Slurm's commands in their PATH and a folder to submit from.
type site struct {
	*cluster.Cluster
	t      *testing.T
	bin    string
	folder string
}

// newSite returns a new user of the package's shared cluster.
func newSite(t *testing.T) *site { return siteOn(t, cluster.Shared(t)) }

func siteOn(t *testing.T, c *cluster.Cluster) *site {
	s := &site{Cluster: c, t: t, bin: t.TempDir(), folder: t.TempDir()}
	c.MustRun("slurm", "install", s.bin)
	return s
}

// command returns one of Slurm's commands, which runs in the site's folder.
func (s *site) command(name string, args ...string) *exec.Cmd {
	cmd := cluster.Program(s.t, filepath.Join(s.bin, name), args...)
	cmd.Dir = s.folder
	cmd.Env = append(cmd.Env, "WEFT_CONFIG="+s.Config, "PATH="+s.bin+":"+os.Getenv("PATH"))
	return cmd
}

func (s *site) run(name string, args ...string) cluster.Result {
	s.t.Helper()
	return cluster.Run(s.t, s.command(name, args...))
}

// must returns a command's standard output. The test ends if it fails.
func (s *site) must(name string, args ...string) string {
	s.t.Helper()
	result := s.run(name, args...)
	if result.Status != 0 {
		s.t.Fatalf("%s %q: status %d\n%s%s", name, args, result.Status, result.Stdout, result.Stderr)
	}
	return result.Stdout
}

// submit runs sbatch, and returns the job's id.
func (s *site) submit(args ...string) string {
	s.t.Helper()
	return strings.TrimSpace(s.must("sbatch", append([]string{"--parsable"}, args...)...))
}

// write puts a file in the site's folder.
func (s *site) write(name, text string) {
	s.t.Helper()
	if err := os.WriteFile(filepath.Join(s.folder, name), []byte(text), 0o600); err != nil {
		s.t.Fatal(err)
	}
}

// read returns a file of the site's folder, or nothing if it is not there.
func (s *site) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(s.folder, name))
	return string(text)
}
