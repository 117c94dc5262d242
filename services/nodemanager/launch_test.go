package nodemanager

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/jwt/v2"
	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/service/host"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/resource"
)

func TestWhatAContainerSees(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.startManager()
	elsewhere := t.TempDir()
	env := start(1, launch.Spec{Command: []string{"env"}, Env: map[string]string{"OWN": "a b\xff", "WEFT_NODE": "forged", "PWD": "/forged"}})
	env.Start.Resources = resource.Size{Memory: 300 * resource.MiB, VCores: 1500 * resource.Millicore}.Proto()
	c.order(
		env,
		shell(2, `[ . -ef "$WEFT_CONTAINER_DIR" ] && ls -A && cat && echo empty`),
		start(3, launch.Spec{Command: []string{"sh", "-c", `[ . -ef "$0" ] && echo there`, elsewhere}, Cwd: elsewhere}),
		start(4, launch.Spec{Command: []string{"echo", "$(id)", "", "*", "\xff"}, NodeBinary: true}),
	)
	stdout, _ := c.streams(1)
	want := []string{
		"CUDA_VISIBLE_DEVICES=", "HOME=" + c.folder(1) + "/work", "LANG=C.UTF-8", "OMP_NUM_THREADS=2", "OWN=a b\xff",
		"PATH=" + os.Getenv("PATH"), "PWD=" + c.folder(1) + "/work", "TMPDIR=" + c.temp(1), "USER=" + string(host.CurrentUser()),
		"WEFT_APP_ID=application_17_0001", "WEFT_ASK_ID=7", "WEFT_ASK_INDEX=3",
		"WEFT_CONTAINER_DIR=" + c.folder(1) + "/work", "WEFT_CONTAINER_ID=container_17_0001_02_000001",
		"WEFT_MEMORY_MIB=300", "WEFT_NODE=n1.example", "WEFT_VCORES=1.5",
	}
	if got := slices.Sorted(strings.SplitSeq(strings.TrimSpace(stdout), "\n")); !slices.Equal(got, want) {
		t.Errorf("the environment is\n%q, want\n%q", got, want)
	}
	c.wantStdout(2, "empty\n")
	c.wantStdout(3, "there\n")
	c.wantStdout(4, `["$(id)" "" "*" "\xff"]`)
	c.awaitNoFolders()
}

func TestExitStatuses(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.startManager()
	program := func(content string, executable bool) []launch.File {
		file := c.upload("bin/tool", []byte(content))
		file.Executable = executable
		return []launch.File{file}
	}
	good, tool, inBin := program("#!/bin/sh\nexit 9\n", true), []string{"./bin/tool"}, map[string]string{"PATH": "/nowhere:bin"}
	corrupt, short, escaping := c.upload("f", []byte("right")), c.upload("f", []byte("short")), c.upload("../f", []byte("x"))
	c.with(func() { c.files[corrupt.SHA256] = []byte("wrong") })
	short.Size++
	run := func(args ...string) launch.Spec { return launch.Spec{Command: args} }
	with := func(files ...launch.File) launch.Spec { return launch.Spec{Command: []string{"true"}, Files: files} }
	cases := []struct {
		spec        launch.Spec
		status      int32
		diagnostics string
	}{
		{run("true"), 0, ""},
		{run("sh", "-c", "mkdir -p a/b/c && chmod 0 a/b && chmod 500 a ."), 0, ""}, // its folder must still go
		{run("sh", "-c", "exit 137"), 137, ""},
		{run("sh", "-c", "kill -9 $$"), 137, "signal 9"},
		{launch.Spec{Command: tool, Files: good}, 9, ""},
		{launch.Spec{Command: []string{"tool"}, Files: good, Env: inBin}, 9, ""},
		{launch.Spec{Command: []string{"true"}, Env: inBin}, 127, "not in the container's PATH (as its launch sets it)"},
		{run("./tool"), 127, `"./tool" does not exist`},
		{run("\xff"), 127, `"\xff"`},
		{launch.Spec{Command: []string{"x"}, Cwd: "/" + strings.Repeat("é", 20_000)}, 125, `in the folder "/éé`},
		{launch.Spec{Command: tool, Files: program("#!/bin/sh\n", false)}, 126, "permission to execute"},
		{launch.Spec{Command: []string{"tool"}, Files: program("#!/bin/sh\n", false), Env: inBin}, 126, "permission to execute"},
		{launch.Spec{Command: tool, Files: program("#!/bin/sh\r\n", true)}, 126, "carriage return"},
		{launch.Spec{Command: tool, Files: program("true\n", true)}, 126, "needs a #! line"},
		{run(), 125, "no command"},
		{launch.Spec{Command: []string{"true"}, Cwd: "/nowhere"}, 125, `the folder "/nowhere": no such file`},
		{with(launch.File{Name: "f", SHA256: "00", Size: 1}), 125, `the file "f": download: sha256: nobody has uploaded it`},
		{with(corrupt), 125, "has the SHA-256"},
		{with(short), 125, "stated size of 6 bytes"},
		{with(escaping), 125, "escapes"},
		{with(launch.File{Name: filepath.Join(t.TempDir(), "f")}), 125, "escapes"},
	}
	for i, tc := range cases {
		c.order(start(i+1, tc.spec))
	}
	for i, tc := range cases {
		if exit := c.wantExit(i+1, tc.status, tc.diagnostics); len(exit.GetDiagnostics()) > 16<<10 || exit.GetStopped() {
			t.Errorf("container %d: %d bytes of diagnostics, stopped %v", i+1, len(exit.GetDiagnostics()), exit.GetStopped())
		}
	}
	c.awaitNoFolders()
	if n := c.count("log-put"); n != 0 {
		t.Errorf("containers with no output caused %d log-put requests", n)
	}
}

// Many containers that each write a program and run it also provoke ETXTBSY.
func TestAFileIsFetchedOnceForEachUser(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.startManager()
	program := c.upload("run", append([]byte("#!/bin/sh\nwc -c < run | tr -d ' '; cat empty; echo spoilt >> run; exit\n"), bytes.Repeat([]byte("#"), launch.ChunkSize)...))
	program.Executable = true
	spec := launch.Spec{Command: []string{"./run"}, Files: []launch.File{program, {Name: "empty"}}}
	// The cache keeps only what was used last, so another user's container could push the file out if it came in between.
	c.order(by("bob", start(41, spec)))
	c.wantExit(41, 0, "")
	c.wantStdout(41, fmt.Sprintln(program.Size))
	var orders []*weftv1.Order
	for n := range 40 {
		orders = append(orders, start(n, spec))
	}
	c.order(orders...)
	for n := range orders {
		c.wantExit(n, 0, "")
		c.wantStdout(n, fmt.Sprintln(program.Size))
	}
	c.order(start(40, spec))
	c.wantStdout(40, fmt.Sprintln(program.Size))
	if n := c.count("file-get"); n != 4 {
		t.Errorf("two users' copies of two chunks took %d requests", n)
	}
}

func TestStoppingADownloadSparesOthers(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.startManager()
	spec := launch.Spec{Command: []string{"cat", "f"}, Files: []launch.File{c.upload("f", []byte("content"))}}
	back := c.away("file-get")
	c.order(start(1, spec))
	c.awaitRequests("file-get", 1)
	c.order(start(2, spec), stop(1))
	if !c.wantExit(1, -100, "stopped").GetStopped() {
		t.Error("the end does not say that it was ordered")
	}
	back()
	c.wantStdout(2, "content")
}

func TestAMasterGetsCredentials(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	const certificate = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"
	c.cfg.CA = filepath.Join(t.TempDir(), "ca.pem")
	must(os.WriteFile(c.cfg.CA, []byte(strings.ReplaceAll(certificate, "CERTIFICATE", "PRIVATE KEY")+certificate), 0o600))
	c.startManager()
	order := shell(1, `echo "$WEFT_ATTEMPT_ID $NATS_URL $(cat "$NATS_CA") $NATS_INBOX_PREFIX $(ls -A)$(ls -l "$NATS_CREDS" | cut -c 1-10)"; cat "$NATS_CREDS" >&2`)
	order.Start.Master = true
	c.order(order)
	const attempt = "appattempt_17_0001_000002"
	c.wantStdout(1, fmt.Sprintf("%s %s %s _INBOX.am.%[1]s -rw-------\n", attempt, c.cfg.URL, strings.TrimSpace(certificate)))

	_, creds := c.streams(1)
	token, err := jwt.ParseDecoratedJWT([]byte(creds))
	must(err)
	claims, err := jwt.DecodeUserClaims(token)
	must(err)
	key, err := jwt.ParseDecoratedUserNKey([]byte(creds))
	must(err)
	if public, _ := key.PublicKey(); claims.Subject != public || claims.Name != attempt {
		t.Errorf("the JWT is for %s with key %s, want %s with key %s", claims.Name, claims.Subject, attempt, public)
	}
}

func TestAMasterWhoseAttemptHasEndedIsStoppedNotFailed(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.override("credentials", func(proto.Message) error { return apierr.New(apierr.Stale, "attempt_id", "it is KILLED") })
	c.startManager()
	order := shell(1, "true")
	order.Start.Master = true
	c.order(order)
	if exit := c.exit(1); !exit.GetStopped() {
		t.Errorf("it ended with %v", exit)
	}
}
