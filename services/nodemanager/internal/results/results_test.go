package results

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"testing"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/check"
	"github.com/weftrm/weft/shared/launch"
)

func TestChunksAreWhatTheClusterTakes(t *testing.T) {
	for _, size := range []int{0, 1, launch.ChunkSize, launch.ChunkSize + 1, 3 * launch.ChunkSize} {
		var got []byte
		var sum string
		to := &upload{hash: sha256.New(), send: func(r *weftv1.PutResultRequest) error {
			if r.GetOffset() != int64(len(got)) {
				t.Errorf("a chunk at %d follows %d bytes", r.GetOffset(), len(got))
			}
			got, sum = append(got, r.GetData()...), r.GetSha256()
			return check.Result(r)
		}}
		want := make([]byte, size)
		_, _ = rand.Read(want)
		if _, err := to.Write(want); errors.Join(err, to.finish()) != nil || !bytes.Equal(got, want) || sum != fmt.Sprintf("%x", sha256.Sum256(want)) {
			t.Errorf("%d bytes came as %d, with the hash %q", size, len(got), sum)
		}
	}
}
