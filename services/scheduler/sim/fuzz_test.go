package sim

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/services/internal/store/journal"
	"github.com/weftrm/weft/services/internal/testkit/fuzztest"
	"github.com/weftrm/weft/shared/apierr"
)

// In these, $N is a small number that the fuzzer chooses for each, $T a first attempt, and $U a UUID.
var (
	fuzzedStart = []string{
		`claim_term{role:ROLE_TRACKER term:1}`,
		`claim_term{role:ROLE_APPMASTER term:1}`,
		`apply_queues{caller{admin:true} config{preemption:FAIR root{queues{name:"default" limits{min{percent:50}}} queues{name:"b" limits{min{percent:50}}}}}}`,
		`register_node{node:"n1" request{machine_id:$U incarnation:1 rack:"r1" capacity{memory_mib:4096 vcores:4 others{key:"gpu" value:2}}}}`,
		`register_node{node:"n2" request{machine_id:$U incarnation:1 rack:"r2" capacity{memory_mib:4096 vcores:4} attributes{key:"db" value:"b"}}}`,
		`submit{caller{user:"ann"} request{submission_id:$U unmanaged:true}}`,
		`submit{caller{user:"bob"} request{submission_id:$U unmanaged:true queue:"b"}}`,
		`register_master{target{cluster:1 app:1 attempt:1}}`,
		`register_master{target{cluster:1 app:2 attempt:1}}`,
	}
	fuzzedCommands = []string{
		`allocate{$T asks{id:$N$N count:$N}}`,
		`allocate{$T asks{id:$N$N count:$N replace:true launch{command:"a"} resources{vcores:$N}}}`,
		`allocate{$T asks{id:$N$N count:2 launch{command:"a"} instances{command:"b"} instances{} hosts:"n$N" racks:"r$N"}}`,
		`allocate{$T asks{id:$N$N count:$N hosts:"n$N" strict:$N launch{command:"a"}}}`,
		`allocate{$T asks{id:$N$N count:$N gang:true resources{vcores:$N}}}`,
		`allocate{$T asks{id:$N$N count:$N opportunistic:true launch{command:"a"}}}`,
		`allocate{$T asks{id:$N$N count:$N tags:"db" constraints{tag:"db" max:$N any_application:true}}}`,
		`allocate{$T asks{id:$N$N count:$N attributes{key:"db" value:"b"} constraints{tag:"db" scope:RACK min:1}}}`,
		`allocate{$T asks{id:$N$N count:$N partition:"p" priority:$N}}`,
		`allocate{$T cancels:$N$N}`,
		`allocate{$T releases:$N}`,
		`allocate{$T launches{container:$N launch{command:"a"}}}`,
		`allocate{$T resizes{container:$N request{resources{vcores:$N}}}}`,
		`allocate{$T resizes{container:$N request{opportunistic:false}}}`,
		`allocate{$T blacklist{hosts:"n$N" serial:$N}}`,
		`allocate{$T commit{term:1 count:$N} checkpoint:"x"}`,
		`submit{caller{user:"ann"} request{submission_id:"00000000-0000-0000-0000-0000000000$N$N" master{launch{command:"a"}}}}`,
		`register_master{target{cluster:1 app:$N attempt:$N} request{tracking_url:"http://a"}}`,
		`move{caller{admin:true} $T queue:"b"}`,
		`set_priority{caller{admin:true} $T priority:$N}`,
		`register_node{node:"n$N" request{machine_id:$U incarnation:$N rack:"r$N" capacity{memory_mib:4096 vcores:$N}}}`,
		`register_node{node:"n$N" request{machine_id:$U incarnation:$N partition:"p" capacity{memory_mib:4096 vcores:$N}}}`,
		`report_exits{node:"n$N" request{session:1 exits{container_id:"container_1_$N_1_$N"}}}`,
		`apply_queues{caller{admin:true} version:$N config{shared_partitions:"p" placement{user:"ann" queue:"b"}
			root{queues{name:"b" max_apps:$N limits{max{percent:$N0} user_max{resources{vcores:$N}}}} queues{name:"c" policy:FIFO weight:$N}}}}`,
	}
	// These are rare, or little would live long enough to matter.
	fuzzedEndings = []string{
		`finish{$T request{final_status:SUCCEEDED}}`,
		`kill{caller{user:"ann"} $T}`,
		`fail_attempt{caller{admin:true} $T}`,
		`expire_master{term:1 $T}`,
		`leave_node{node:"n$N" session:$N exits{container_id:"container_1_$N_1_$N"}}`,
		`expire_node{term:1 node:"n$N" session:$N}`,
		`claim_term{role:ROLE_TRACKER term:$N}`,
	}
)

func fuzzedCommand(t *testing.T, s *fuzztest.Script, text string) *journalpb.Command {
	t.Helper()
	text = strings.NewReplacer("$T", "target{cluster:1 app:$N attempt:1}", "$U", `"00000000-0000-0000-0000-000000000000"`).Replace(text)
	for strings.Contains(text, "$N") {
		text = strings.Replace(text, "$N", fuzztest.Pick(s, "1", "2", "1", "2", "3", "4"), 1)
	}
	command := new(journalpb.Command)
	if err := prototext.Unmarshal([]byte(text), command); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return command
}

// FuzzCommands gives the engine damaged commands of every kind, at any pace and across changes of leader.
// Besides all that [checked] wants of each step, a refusal must have a cause and change nothing.
func FuzzCommands(f *testing.F) {
	fuzztest.AddScripts(f, 40, 800)
	f.Fuzz(func(t *testing.T, choices []byte) {
		s := &fuzztest.Script{Choices: choices[:min(len(choices), 1000)], Words: []string{
			"", "n1", "n2", "r1", "p", "b", "c", "default", "root", "root.b", "db", "gpu", "ann", "bob", "container_1_1_1_1",
		}}
		c, now := newChecked(), time.Duration(0)
		must := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
		}
		must(c.step(now, c.engine.Take()))
		for _, text := range fuzzedStart {
			outcome, _, err := c.handle(now, fuzzedCommand(t, s, text))
			must(errors.Join(err, apierr.FromProto(outcome.GetError())))
		}
		for len(s.Choices) > 0 {
			texts := fuzzedCommands
			if s.Below(16) == 1 {
				texts = fuzzedEndings
			}
			command := fuzzedCommand(t, s, fuzztest.Pick(s, texts...))
			m := command.ProtoReflect()
			s.Damage(m.Get(m.WhichOneof(m.Descriptor().Oneofs().Get(0))).Message())
			t.Log(now, command)
			must(c.handleOrRefuse(now, command))
			now += fuzztest.Pick(s, 0, 0, 0, 0, 0, time.Millisecond, time.Second, 3*time.Second, 20*time.Second, 4*time.Minute)
			if s.Below(16) == 1 {
				t.Log("a new leader")
				loaded, err := state.Load(c.state.Save())
				must(err)
				c.lead(loaded, nil, now)
				must(c.step(now, c.engine.Take()))
			}
			_, _, err := c.schedule(now, fuzztest.Pick(s, 200, 200, 200, 2, 0))
			must(err)
		}
		must(c.sameAsReplayed())
	})
}

// FuzzSnapshot wants a snapshot to be read, or to be named as damaged, even if its checksum were to hold.
func FuzzSnapshot(f *testing.F) {
	whole, err := journal.NewSnapshot(crowdedCluster(f).state, journal.Position{}, 0)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(whole.Data)
	f.Add(whole.Data[:len(whole.Data)/2])
	f.Fuzz(func(t *testing.T, data []byte) {
		if loaded, _, err := (&journal.Snapshot{Head: whole.Head, Data: data}).Open(); loaded == nil && !errors.Is(err, journal.ErrDamaged) {
			t.Fatalf("got %v", err)
		}
	})
}

func (c *checked) handleOrRefuse(now time.Duration, command *journalpb.Command) error {
	stored, err := proto.Marshal(command) // as the command stream would give it
	if err == nil {
		command = new(journalpb.Command)
		err = proto.Unmarshal(stored, command)
	}
	if err != nil {
		return err
	}
	outcome, events, err := c.handle(now, command)
	refusal, refused := errors.AsType[*apierr.Error](apierr.FromProto(outcome.GetError()))
	switch {
	case !refused || err != nil:
		return err
	case refusal.Code == apierr.Internal || refusal.Code == apierr.Invalid && refusal.Field == "":
		return fmt.Errorf("a refusal names no field: %+v", *refusal)
	case len(events) > 0 && refusal.Code != apierr.Unavailable:
		return fmt.Errorf("a refusal (%w) came with the events %v", refusal, events)
	}
	return nil
}
