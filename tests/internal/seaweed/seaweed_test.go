package seaweed_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/weftrm/weft/tests/internal/seaweed"
)

// The back end is internal to the other module, so its test is given a store from here.
func TestTheS3BackEnd(t *testing.T) {
	s3 := seaweed.Start(t)
	s3.Write("not_a.key", []byte("another's"))
	s3.Write("there/before", []byte("12345"))
	test := exec.CommandContext(t.Context(), "go", "test", "-count=1", "-v", "-run", "^TestS3InARealStore$", "github.com/weftrm/weft/services/internal/store/blobs")
	test.Env = append(append(os.Environ(), s3.Env()...), "WEFT_TEST_S3="+s3.Location())
	if output, err := test.CombinedOutput(); err != nil || !strings.Contains(string(output), "--- PASS: TestS3InARealStore ") {
		t.Fatalf("%v\n%s", err, output)
	}
	if left := s3.Objects(); len(left) != 1 || left["not_a.key"] != 9 {
		t.Errorf("it deleted all that it listed, and left %v", left)
	}
}
