// Package systemd gives a node's containers a unit of their own, apart from the manager's.
//
// In the manager's unit they would keep it from restarting: systemd starts a service in the unit's own cgroup, and the
// kernel allows no process in a cgroup that has controllers on for its children.
package systemd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"

	"github.com/weftrm/weft/services/internal/system/cgroup"
)

const (
	defaultSlice = "weft.slice"

	// requestTime bounds each request to a systemd that hangs.
	requestTime = 30 * time.Second
)

// standardSlice matches those that systemd puts units in when nobody chooses one.
var standardSlice = regexp.MustCompile(`^(system|user-\d+|app|session|background)\.slice$`)

// Booted reports whether systemd runs this machine, and so owns every cgroup that it has not delegated.
func Booted() bool {
	_, err := os.Lstat("/run/systemd/system")
	return err == nil
}

// Unit is the name of a unit, with its suffix.
type Unit string

// EnterScope moves this process into a new scope, whose cgroups are delegated to it. The scope ends with its last process.
func EnterScope(name, description string) (Unit, error) {
	scope := Unit(name + ".scope")
	from, slice := innermost(".service", ".scope"), innermost(".slice")
	if standardSlice.MatchString(slice) {
		slice = ""
	}
	properties := []systemd.Property{
		systemd.PropDescription(description),
		systemd.PropPids(uint32(os.Getpid())),
		systemd.PropSlice(cmp.Or(slice, defaultSlice)),
		property("Delegate", true), // which also keeps a kill for memory from stopping the unit
		property("TasksMax", uint64(math.MaxUint64)),
		property("CollectMode", "inactive-or-failed"),
	}
	if from != "" {
		// So at a shutdown the manager stops first, and does not report the containers that systemd then kills as failed.
		properties = append(properties, systemd.PropBefore(from))
	}
	err := request(func(ctx context.Context, conn *systemd.Conn) error {
		done := make(chan string, 1)
		if _, err := conn.StartTransientUnitContext(ctx, string(scope), "fail", properties, done); err != nil {
			return err
		}
		select {
		case result := <-done:
			if result != "done" {
				return fmt.Errorf("the job that starts %s ended as %q", scope, result)
			}
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	if err != nil {
		return "", fmt.Errorf("systemd gave it no scope: %w", err)
	}
	return scope, nil
}

// SetCPUWeight sets a unit's weight, from 1 to 10,000, for as long as it lasts.
func (u Unit) SetCPUWeight(weight int64) error {
	return request(func(ctx context.Context, conn *systemd.Conn) error {
		return conn.SetUnitPropertiesContext(ctx, string(u), true, property("CPUWeight", uint64(weight)))
	})
}

func property(name string, value any) systemd.Property {
	return systemd.Property{Name: name, Value: dbus.MakeVariant(value)}
}

// request connects each time, since a connection does not outlast an upgrade of systemd.
func request(send func(context.Context, *systemd.Conn) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), requestTime)
	defer cancel()
	connect := systemd.NewWithContext
	if slices.Contains(ownPath(), fmt.Sprintf("user@%d.service", os.Geteuid())) {
		connect = systemd.NewUserConnectionContext
	} else if os.Geteuid() != 0 {
		return errors.New("only root and a user's own services may make units")
	}
	conn, err := connect(ctx)
	if err != nil {
		return fmt.Errorf("connect to systemd: %w", err)
	}
	defer conn.Close()
	return send(ctx, conn)
}

// ownPath returns the names of the cgroups that this process is in, from the outermost.
func ownPath() []string {
	own := cgroup.Own()
	return strings.Split(cmp.Or(own.Unified.Dir, own.V1["name=systemd"].Dir), "/")
}

// innermost returns the unit of one of these types that this process is in, or "".
func innermost(suffixes ...string) string {
	for _, name := range slices.Backward(ownPath()) {
		if slices.Contains(suffixes, filepath.Ext(name)) {
			return name
		}
	}
	return ""
}
