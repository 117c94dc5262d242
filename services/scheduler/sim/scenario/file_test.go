package scenario_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weftrm/weft/services/internal/config/yamlfile"
	"github.com/weftrm/weft/services/scheduler/sim/scenario"
)

func TestFaultsHaveLineAndCause(t *testing.T) {
	const (
		app    = "nodes: [{name: n}]\napps:\n  - name: a\n"
		tasks  = app + "    tasks:\n      - duration: 1s\n        " // the next key is on line 6
		events = app + "events:\n  - "                              // the event is on line 5
	)
	for _, c := range []struct {
		text  string
		line  int
		cause string
	}{
		{"", 0, "nothing to simulate"},
		{"nodes:\n  - count: -1", 2, "count: must be from 0"},
		{"nodes:\n  - count: 999999999999", 2, "count: must be from 0"},
		{"nodes:\n  - racks: 0", 2, "racks: must be from 1"},
		{"nodes:\n  - resources: {memory: 0}", 2, "cannot be 0"},
		{"nodes:\n  - {name: n, count: 11}\n  - {name: n1}", 3, `line 2 already has a node "n10"`},
		{app + "queues:\n  - {name: q, max: 101%}", 5, "max: must be from 0% to 100%"},
		{app + "    priority: -1", 4, "priority: must be 0 or more"},
		{app + "    at: 30", 4, "not a duration"},
		{app + "    at: 900000h", 4, "100 years"},
		{app + "    max_attempts: 2", 4, "gets one attempt"},
		{app + "    every: 1s", 4, "needs a count"},
		{app + "    master: {memory: 0}", 4, "cannot be 0"},
		{app + "    count: 1000\n    every: 9000h", 3, "100 years"},
		{app + "    tasks: [{count: 2}]", 4, "no duration"},
		{app + "    tasks: [{count: endless, duration: 0s}]", 4, "never let time pass"},
		{tasks + "durations: [1s]", 5, "neither count nor duration"},
		{app + "    tasks: [{durations: [1s, 2]}]", 4, "not a duration"},
		{app + "    tasks: [{durations: [1s, 2s\n      3s]}]", 4, "put commas between"},
		{app + "    tasks: [{durations: [0,5s]}]", 4, "with a point"},
		{tasks + "strict: any", 6, "not node or rack"},
		{tasks + "strict: node\n        racks: [r0]", 5, "names no such place"},
		{tasks + "locality_wait: {node: 25h}", 5, "locality_wait.node, in milliseconds"},
		{tasks + "cuont: 2", 6, `nearest known key is "count"`},
		{tasks + "count: -4", 6, "count: \"-4\" is not a whole number from 0"},
		{tasks + "count: 9223372036854775807", 6, "not a whole number from 0"},
		{tasks + "resources: {memory: 4611686018427387904}\n        count: 4", 6, "resources.memory_mib: must be from 0"},
		{tasks + "resources: {memory: -1G}", 6, "memory: \"-1G\" is not an amount"},
		{tasks + "gang: true\n        count: 10001", 5, "limit for a gang"},
		{tasks + "gang: true\n        count: endless", 5, "cannot be endless"},
		{tasks + "gang: true\n        opportunistic: true", 5, "gang: cannot be opportunistic"},
		{tasks + "constraints: [{tag: db}]", 5, "needs a min or a max"},
		{events + "{at: 1s}", 5, "exactly one of"},
		{events + "{at: 1s, kill: a, lose_node: n0}", 5, "exactly one of"},
		{events + "{kill: a}", 5, "no time"},
		{events + "{at: 1s, kill: b}", 5, `no application "b"`},
		{events + "{at: 1s, lose_node: n}", 5, `no node "n"`},
		{events + "{at: 1s, add_nodes: [{name: n}]}", 5, "another name"},
		{events + "{at: 1s, cancel: {app: a, tasks: maps}}", 5, `no tasks named "maps"`},
		{events + "{at: 1s, apply_queues: {preemption: none}}", 5, "needs queues"},
		{events + "at: 1s\n    apply_queues:\n      queues:\n        - {name: q, weight: 0}", 8, "must be above 0"},
		{app + "    at: 5s\nevents: [{at: 1s, kill: a}]", 5, "not submitted until 5s"},
	} {
		path := filepath.Join(t.TempDir(), "scenario.yaml")
		if err := os.WriteFile(path, []byte(c.text), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := scenario.Load(path)
		if e, ok := errors.AsType[*yamlfile.Error](err); !ok || e.Line != c.line || !strings.Contains(e.Error(), c.cause) {
			t.Errorf("%q: got %v, want line %d and %q", c.text, err, c.line, c.cause)
		}
	}
}
