//go:build install

// Package install tests each way to install Weft that docs/admin/install.md gives. Run it with `make test-install`.
package install

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
)

func TestMain(m *testing.M) { cluster.Main(m) }

// One clone serves every way, since Go compiles Weft's packages again for each folder that they are in.
func TestInstall(t *testing.T) {
	clone := shallowClone(t)
	out := shell{t, t.TempDir()}

	// nfpm is already built, and -trimpath would compile every dependency again.
	clone.run(`mkdir bin && cp "$source/bin/nfpm" bin/ && make -o bin/nfpm dist PLATFORMS=linux/$arch DISTFLAGS=`)
	clone.run(`export GOBIN=$1/gobin GOFLAGS=-buildvcs=auto; `+documented(t, "admin/install.md", "go install"), out.dir)
	clone.expect(`git status --porcelain --ignored`, "!! bin/\n!! dist/")

	stamp := clone.run(`TZ=UTC git log -1 --abbrev=12 --date=format-local:%Y%m%d%H%M%S --format=%cd-%h`)
	version := "0.0.0-" + stamp
	archive := filepath.Join(out.dir, "dist", "weft_"+version+"_linux_"+runtime.GOARCH+".tar.gz")
	deb := filepath.Join(out.dir, "dist", "weft_"+version+"_"+runtime.GOARCH+".deb")

	// Nothing that is installed may need the clone.
	out.run(`mv "$1/dist" . && rm -rf "$1"`, clone.dir)
	out.expect(`cd dist && sha256sum --check checksums.txt`, filepath.Base(deb)+": OK\n"+filepath.Base(archive)+": OK")

	t.Run("archive", func(t *testing.T) {
		s := shell{t, t.TempDir()}
		s.expect(`tar -xzvf "$1" | grep -v '/$' | sort`, strings.Join([]string{
			"completions/_weft", "completions/weft.bash", "completions/weft.fish",
			"systemd/weft-nats.service", "systemd/weft-nodemanager.service", "systemd/weft.sysusers", "systemd/weft@.service", "weft",
		}, "\n"), archive)
		s.checkCompletions("completions/weft.bash", "completions/_weft", "completions/weft.fish")
		s.checkWeft("weft", version)
	})

	t.Run("package", func(t *testing.T) {
		s := shell{t, t.TempDir()}
		const dpkg = `dpkg --root="$PWD" --log="$PWD/dpkg.log" --force-script-chrootless,not-root,bad-path `
		s.run(`mkdir -p var/lib/dpkg && `+dpkg+`--install "$1"`, deb)
		s.expect(`dpkg-query --root="$PWD" --show --showformat='${Status} ${Version}' weft`,
			"install ok installed 0.0.0~"+strings.ReplaceAll(stamp, "-", "."))
		s.checkCompletions("usr/share/bash-completion/completions/weft", "usr/share/zsh/vendor-completions/_weft",
			"usr/share/fish/vendor_completions.d/weft.fish")
		s.checkWeft("usr/bin/weft", version)

		s.expect(`cut -d: -f1 etc/passwd | sort`, "weft\nweft-nats")
		s.expect(`grep -ho '^ExecStart=[^ ]*' usr/lib/systemd/system/* | uniq`, "ExecStart=/usr/bin/weft")
		// An older systemd ignores DelegateSubgroup, but its check fails on it.
		s.run(`[ "$(systemd-analyze --version | awk 'NR == 1 {print $2}')" -ge 254 ] || sed -i /^DelegateSubgroup=/d usr/lib/systemd/system/*
			systemd-analyze verify --root="$PWD" --recursive-errors=no weft-nats.service weft-nodemanager.service weft@scheduler.service`)

		s.run(`touch etc/weft/node.yaml && ` + dpkg + `--purge weft`)
		s.expect(`find . -path './usr/*' -o -path './etc/weft/*'`, "./etc/weft/node.yaml")
	})

	t.Run("go install", func(t *testing.T) {
		shell{t, out.dir}.checkWeft("gobin/weft", version)
	})
}

// shallowClone returns a clone, with one commit and no tags, of the work tree as it is now.
func shallowClone(t *testing.T) shell {
	t.Helper()
	origin := shell{t, t.TempDir()}
	clone := shell{t, t.TempDir()}
	origin.run(`export GIT_CONFIG_GLOBAL=/dev/null
		git init --quiet --bare
		git --git-dir=. --work-tree="$source" add --all
		for message in first second; do
			git --git-dir=. --work-tree="$source" -c user.name=Test -c user.email=test@example.com commit --quiet --allow-empty -m $message
		done
		git clone --quiet --depth 1 "file://$PWD" "$1"`, clone.dir)
	return clone
}

// documented returns the first block of commands that has the words, in a page of docs/.
func documented(t *testing.T, page, words string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(cluster.Root(), "docs", page))
	if err != nil {
		t.Fatal(err)
	}
	for _, block := range strings.Split(string(text), "```sh\n")[1:] {
		if commands, _, _ := strings.Cut(block, "```"); strings.Contains(commands, words) {
			return commands
		}
	}
	t.Fatalf("docs/%s has no commands with %q", page, words)
	return ""
}

// shell runs scripts in a folder.
type shell struct {
	t   *testing.T
	dir string
}

func (s shell) run(script string, args ...string) string {
	s.t.Helper()
	cmd := exec.CommandContext(s.t.Context(), "bash", append([]string{"-euo", "pipefail", "-c", script, "bash"}, args...)...)
	cmd.Dir = s.dir
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "MAKE") || strings.HasPrefix(entry, "GIT_DIR=") || strings.HasPrefix(entry, "GIT_INDEX_FILE=")
	})
	cmd.Env = append(cmd.Env, "LC_ALL=C", "source="+cluster.Root(), "arch="+runtime.GOARCH)
	r := cluster.Run(s.t, cmd)
	if r.Status != 0 {
		s.t.Fatalf("%s: status %d\n%s%s", script, r.Status, r.Stdout, r.Stderr)
	}
	return strings.TrimSpace(r.Stdout)
}

func (s shell) expect(script, want string, args ...string) {
	s.t.Helper()
	if got := s.run(script, args...); got != want {
		s.t.Errorf("%s:\n got %q\nwant %q", script, got, want)
	}
}

func (s shell) checkCompletions(bash, zsh, fish string) {
	s.t.Helper()
	s.expect(`source "$1" && complete -p weft | grep -o __start_weft`, "__start_weft", bash)
	s.expect(`head -n 1 "$1"`, "#compdef weft", zsh)
	s.run(`grep '^complete -c weft' "$1"`, fish)
}

// checkWeft checks that a binary is static, has the version, and runs a batch.
func (s shell) checkWeft(path, version string) {
	s.t.Helper()
	path = filepath.Join(s.dir, path)
	binary, err := elf.Open(path)
	if err != nil {
		s.t.Fatal(err)
	}
	defer binary.Close()
	if binary.Section(".interp") != nil {
		s.t.Errorf("%s is not static", path)
	}
	s.expect(`"$1" version | cut -d ' ' -f 2`, "v"+version, path)

	batch := cluster.Program(s.t, path, "run", "--local", "-n", "10", "--", "sh", "-c", "echo task $WEFT_TASK_INDEX")
	batch.Dir = s.t.TempDir()
	r := cluster.Run(s.t, batch)
	if r.Status != 0 {
		s.t.Fatalf("the batch has status %d\n%s", r.Status, r.Stderr)
	}
	checkTasks(s.t, r.Stdout)
}

func checkTasks(t *testing.T, output string) {
	t.Helper()
	lines := slices.Sorted(strings.Lines(strings.ReplaceAll(output, "task ", "")))
	if strings.Join(lines, "") != "0\n1\n2\n3\n4\n5\n6\n7\n8\n9\n" {
		t.Errorf("want a line from each of ten tasks, and got:\n%s", output)
	}
}
