package batch

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/resource"
)

// writeJobFile writes as the first release did.
func writeJobFile(t testing.TB, header any, rest ...string) []byte {
	var first bytes.Buffer
	if err := gob.NewEncoder(&first).Encode(header); err != nil {
		t.Fatal(err)
	}
	pieces := append([]string{first.String()}, rest...)
	offset := uint64(len(pieces)+1) * offsetSize
	file := binary.BigEndian.AppendUint64(nil, offset)
	for _, piece := range pieces {
		offset += uint64(len(piece))
		file = binary.BigEndian.AppendUint64(file, offset)
	}
	return append(file, strings.Join(pieces, "")...)
}

func TestAJobFileBecomesABatch(t *testing.T) {
	spec := launch.Spec{Command: []string{"x", "{a}"}, Timeout: time.Second, Files: []launch.File{{Name: "f", Archive: true}}}
	size, own := resource.Size{Memory: 5}, launch.File{Name: "own", SHA256: "00", Size: 3}
	input, err := proto.Marshal(own.Proto())
	if err != nil {
		t.Fatal(err)
	}
	got, err := decodeJobFile(writeJobFile(t, plan{
		Format: 4, Tasks: 2, HasLines: true, HasIndexes: true, HasInputs: true, Launch: spec, Columns: Columns{',', 2, []string{"a", "b"}, 1},
		Resources: size, Retries: 2, Partition: "p", Attributes: map[string]string{"k": "v"}, MaxRunning: 3, Wait: true, Gang: true, FailFast: true, Together: []ids.Node{"n"},
	}, "p,q", `",",r`, "4", "70", string(input), string(input)))
	want := &client.Batch{
		Launch: spec, Template: launch.Instance{Command: []string{"x", "{1}"}}, Count: 2, ArgNames: []string{"a", "b"},
		Resources: size, Retries: 2, Partition: "p", Attributes: map[string]string{"k": "v"}, MaxRunning: 3, Wait: true, Gang: true, FailFast: true, LocalNodes: []ids.Node{"n"},
		Tasks: []client.Task{
			{Args: []string{"p", "q"}, Line: "p,q", Index: new(4), Files: []launch.File{own}},
			{Args: []string{",", "r"}, Line: `",",r`, Index: new(70), Files: []launch.File{own}},
		},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestOnlyTheFormatsOfTheFirstReleaseAreRead(t *testing.T) {
	for format, readable := range map[int]bool{1: false, 2: true, 3: true, 4: true, 5: false} {
		b, err := decodeJobFile(writeJobFile(t, plan{Format: format, Tasks: 5}))
		if readable && (err != nil || b.Len() != 5) || !readable && (err == nil || !strings.Contains(err.Error(), "reads formats 2 to 4")) {
			t.Errorf("format %d: got %+v, %v", format, b, err)
		}
	}
}

// The first release wrote format 2 for a job with no columns, no {#} and no {{, and took only {} in it for a placeholder.
func TestAJobOfTheOldestFormatExpandsAsItDid(t *testing.T) {
	command := []string{"find", "-exec", "{}", "${}", "{a{}}", "{}}", "${x}", "{1}", "{name}", "{print $1}", "{ #}", "{", "}{"}
	b, err := decodeJobFile(writeJobFile(t, plan{Format: 2, Tasks: 1, HasLines: true, Launch: launch.Spec{Command: command}}, "{#}"))
	if err != nil {
		t.Fatal(err)
	}
	var want []string
	for _, arg := range command {
		want = append(want, strings.ReplaceAll(arg, "{}", "{#}"))
	}
	if _, got := store(t, storedJob(b)); !slices.Equal(got.Command, want) {
		t.Errorf("it runs %q", got.Command)
	}
}

func TestBracesInTheSettingsOfAJobFileStay(t *testing.T) {
	spec := launch.Spec{Command: []string{"x"}, Env: map[string]string{"S": "{}"}, Cwd: "/{}", Outputs: []string{"{#}"}}
	b, err := decodeJobFile(writeJobFile(t, plan{Format: 3, Tasks: 1, HasLines: true, Launch: spec}, "a"))
	if err != nil {
		t.Fatal(err)
	}
	again := storedJob(b)
	if err := again.SetEnv("NEW", "{}"); err != nil {
		t.Fatal(err)
	}
	want := launch.Instance{Command: []string{"x", "a"}, Env: map[string]string{"NEW": "a", "WEFT_TASK_INDEX": "0"}}
	if _, got := store(t, again); !reflect.DeepEqual(got, want) {
		t.Errorf("got %q", got)
	}
}
