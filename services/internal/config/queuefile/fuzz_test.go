package queuefile_test

import (
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/weftrm/weft/services/internal/config/queuefile"
	"github.com/weftrm/weft/services/internal/testkit/fuzztest"
)

// FuzzQueueFile wants a file that is taken to be one that can be sent.
func FuzzQueueFile(f *testing.F) {
	seeds := append(fuzztest.Read(f, "testdata/*.yaml"), "queues: [{name: a, min: 40%, max: {gpu: 1}, queues: [{name: b, weight: 2}]}]")
	fuzztest.Files(f, "queues.yaml", seeds, func(t *testing.T, path string) error {
		t.Helper()
		config, err := queuefile.Load(path)
		if err == nil {
			if _, err := proto.Marshal(config); err != nil || len(config.GetRoot().GetQueues()) == 0 {
				t.Fatalf("took %v: %v", config, err)
			}
		}
		return err
	})
}
