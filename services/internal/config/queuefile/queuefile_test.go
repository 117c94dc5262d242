package queuefile_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/config/queuefile"
	"github.com/weftrm/weft/services/internal/config/yamlfile"
)

func TestEveryKey(t *testing.T) {
	want := new(weftv1.QueueConfig)
	err := prototext.Unmarshal([]byte(`
		preemption: FAIR preemption_grace_ms: 30000 shared_partitions: "gpu"
		groups {key: "data" value {users: ["ann", "bob"]}}
		placement {group: "data" queue: "etl"} placement {user: "cy" queue: "default"}
		root {
			limits {masters {percent: 60}} max_apps: 100 max_lifetime_ms: 86400000 task {memory_mib: 2048} admin {users: "ops"}
			half_life_ms: 604800000 max_priority: 5
			partitions {key: "gpu" value {masters {percent: 10}}}
			queues {
				name: "prod" weight: 3 protected: true submit {users: "cy" groups: "data"}
				limits {min {percent: 33.3} max {resources {memory_mib: 65536 vcores: 16 others {key: "gpu" value: 0}}}}
				partitions {key: "gpu" value {min {percent: 0} max {percent: 50}}}
				queues {name: "etl" policy: FIFO limits {user_max {percent: 50}}}
				queues {name: "closed" submit {} max_priority: 0}
			}
			queues {name: "default" submit {users: "*"}}
		}`), want)
	if err != nil {
		t.Fatal(err)
	}
	got, err := queuefile.Load("testdata/full.yaml")
	if err != nil || !proto.Equal(got, want) {
		t.Fatalf("got %v, %v\nwant %v", got, err, want)
	}
}

func TestFaultsHaveLineAndCause(t *testing.T) {
	const a = "queues:\n  - name: a\n"
	for _, c := range []struct {
		text  string
		line  int
		cause string
	}{
		{"", 0, "has no queues"},
		{"preemption: fair\n", 0, "has no queues"},
		{"\nqueues: []\n", 2, "at least one queue"},
		{"preemption: always\n" + a, 1, "not min, fair or none"},
		{"preemption_grace: 2h\n" + a, 1, "preemption_grace"},
		{"queues:\n  - weight: 2\n", 2, "has no name"},
		{a + "    submit:\n    #  - ann\n", 3, "[] for nobody"},
		{a + "    wieght: 2\n", 3, `nearest known key is "weight"`},
		{a + "    weight: 0\n", 3, "must be above 0"},
		{a + "    weight: -1\n", 3, `queue "root.a": weight: must be above 0`},
		{a + "    queues: [{name: b}, {name: c, max_apps: 0}]\n", 3, `queue "root.a.c": max_apps`},
		{a + "    queues: [{name: b}]\n    weight: 0\n", 4, `queue "root.a": weight`},
		{a + "    weight: 1e30\n", 3, "weight: must be from"},
		{a + "    min: 40\n", 3, "such as 40%"},
		{a + "    max: 64G\n", 3, "{memory: 64G"},
		{a + "    max: 140%\n", 3, "max: must be from 0% to 100%"},
		{a + "    max: {memory: 0}\n", 3, "cannot be 0"},
		{a + "    max: {}\n", 3, "names no resource"},
		{a + "    max: {memory: 4611686018427387904}\n", 3, "max: must be from 0 to"},
		{a + "    max: {memory: 99999999999999999999T}\n", 3, "too much memory"},
		{a + "    max: 10%\n    min: 20%\n", 4, "min: is above max, in queue root.a"},
		{a + "    locality_wait:\n      rack: 25h\n", 4, "locality_wait.rack"},
		{"locality_wait: {node: 4}\n" + a, 1, "duration"},
		{a + "    max_apps: 0\n", 3, "must be 1 or more"},
		{a + "    policy: lifo\n", 3, "not fair, fair_apps or fifo"},
		{a + "    policy: fair_apps\n    queues: [{name: b}]\n", 3, "no children"},
		{a + "    half_life: 0s\n", 3, "leave it out"},
		{a + "    default_timeout: 3d\nmax_timeout: 2d\n", 3, "default_timeout: is above max_timeout, which is 48h0m0s here"},
		{a + "    half_life: 7\n", 3, "duration"},
		{a + "    half_life: -7d\n", 3, "-7d"},
		{a + "    half_life: 500ms\n", 3, "half_life, in milliseconds: must be 1000 or more"},
		{a + "    policy: fifo\n    half_life: 7d\n", 3, "fifo takes no account of users"},
		{a + "    max_priority: -1\n", 3, "max_priority: must be 0 or more"},
		{a + "    max_priority: 1.5\n", 3, "max_priority"},
		{"max_priority: 2147483648\n" + a, 1, "max_priority"},
		{a + "    policy: fifo\n    queues: [{name: b}]\n", 3, "no children"},
		{a + "    partitions:\n      gpu:\n        max: 5%\n        min: 9%\n", 6, "is above max"},
		{a + "    min: 60%\n  - name: b\n    min: 60%\n", 5, "add up to 120%"},
		{a + "  - name: a\n", 3, "two queues named a"},
		{a + "    queues:\n      - name: b.c\n", 4, "not a name for a queue"},
		{a + "placement:\n  - {user: ann, queue: a}\n  - {user: bob, queue: b}\n", 5, `"b" must name exactly one queue`},
		{a + "partitions: {gpu: {max: 5%}}\n", 3, "root has the whole cluster"},
	} {
		path := filepath.Join(t.TempDir(), "queues.yaml")
		if err := os.WriteFile(path, []byte(c.text), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := queuefile.Load(path)
		if e, ok := errors.AsType[*yamlfile.Error](err); !ok || e.Line != c.line || !strings.Contains(e.Error(), c.cause) {
			t.Errorf("%q: got %v, want line %d and %q", c.text, err, c.line, c.cause)
		}
	}
}
