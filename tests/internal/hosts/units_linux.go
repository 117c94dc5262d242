package hosts

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weftrm/weft/tests/internal/cluster"
)

const logTail = 40 // lines of each log that a failed test prints

// unit is a service that was started from its systemd unit.
type unit struct {
	log    string
	exited chan struct{}
}

func (h *Host) deployed(file string) string {
	h.t.Helper()
	text, err := os.ReadFile(filepath.Join(cluster.Root(), "deploy", "systemd", file))
	check(h.t, err)
	return string(text)
}

// install does what the Debian package does besides placing its files.
func (h *Host) install() {
	h.t.Helper()
	script, id := "install -d /etc/weft\n", 64000
	for line := range strings.Lines(h.deployed("weft.sysusers")) {
		if fields := strings.Fields(line); len(fields) > 1 && fields[0] == "u" {
			id++
			script += fmt.Sprintf("grep -q ^%s: /etc/passwd || { echo %[1]s:x:%d:%[2]d::/:/bin/false >>/etc/passwd; echo %[1]s:x:%[2]d: >>/etc/group; }\n", fields[1], id)
		}
	}
	h.MustRun(script)
}

// Start stands in for systemctl start. It gives the unit's command its user, folders, variables and credentials, but
// not its sandbox. The test fails if the service exits, where systemd would start it again.
func (h *Host) Start(name string) {
	h.t.Helper()
	template, instance, templated := strings.Cut(name, "@")
	if templated {
		template += "@"
	}
	credentials := "/run/credentials/" + name
	expand := strings.NewReplacer("%i", instance, "${CREDENTIALS_DIRECTORY}", credentials).Replace
	keys := map[string][]string{}
	for line := range strings.Lines(expand(h.deployed(template + ".service"))) {
		if key, value, ok := strings.Cut(strings.TrimSpace(line), "="); ok {
			keys[key] = append(keys[key], value)
		}
	}
	one := func(key string) string { return strings.Join(keys[key], " ") }
	user := cmp.Or(one("User"), "root")
	var prepare string
	for kind, parent := range map[string]string{"StateDirectory": "/var/lib/", "CacheDirectory": "/var/cache/", "RuntimeDirectory": "/run/"} {
		for _, folder := range keys[kind] {
			prepare += fmt.Sprintf("install -d -o %s -m %s %s\n", user, cmp.Or(one(kind+"Mode"), "755"), parent+folder)
		}
	}
	for _, credential := range keys["LoadCredential"] {
		id, file, _ := strings.Cut(credential, ":")
		prepare += fmt.Sprintf("install -D -o %s -m 400 %s %s/%s\n", user, file, credentials, id)
	}
	ids := strings.Fields(h.MustRun(prepare + "id -u " + user + "; id -g " + user))

	h.start(name, keys["Environment"], append([]string{"--setuid", ids[0], "--setgid", ids[1]}, strings.Fields(one("ExecStart"))...)...)
}

// Daemon runs a script as root, as a unit that is not one of Weft's.
func (h *Host) Daemon(name, script string) {
	h.t.Helper()
	h.start(name, nil, "bash", "-ec", script)
}

func (h *Host) start(name string, env []string, args ...string) {
	h.t.Helper()
	u := &unit{log: filepath.Join(h.logs, name), exited: make(chan struct{})}
	log, err := os.Create(u.log)
	check(h.t, err)
	defer log.Close()
	cmd := h.enter(context.Background(), args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(cmd.Env, env...), log, log
	check(h.t, cmd.Start())
	h.units[name] = u
	go func() {
		defer close(u.exited)
		_ = cmd.Wait() // any exit is a failure
	}()
}

// Log returns all that a unit has printed.
func (h *Host) Log(name string) string {
	h.t.Helper()
	text, err := os.ReadFile(h.units[name].log)
	check(h.t, err)
	return string(text)
}

func (h *Host) reportUnits() {
	for _, name := range slices.Sorted(maps.Keys(h.units)) {
		select {
		case <-h.units[name].exited:
			h.t.Errorf("%s on %s exited by itself", name, h.Name)
		default:
		}
		if lines := strings.Split(h.Log(name), "\n"); h.t.Failed() {
			h.t.Logf("log of %s on %s:\n%s", name, h.Name, strings.Join(lines[max(0, len(lines)-logTail):], "\n"))
		}
	}
}
