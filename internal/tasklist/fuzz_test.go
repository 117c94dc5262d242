package tasklist

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
)

// FuzzTaskFile wants any file to be refused with a cause, or to give from one task to as many as were asked for.
func FuzzTaskFile(f *testing.F) {
	file, err := Encode(3, slices.Values([]*weftv1.Task{{Args: []string{"a", "\xff"}}, {}, {Index: new(int32(9))}}))
	if err != nil {
		f.Fatal(err)
	}
	f.Add(file, uint8(3), uint8(1), uint8(5))
	f.Add(file, uint8(2), uint8(0), uint8(1))
	f.Add(file[:35], uint8(3), uint8(0), uint8(3))
	f.Add(bytes.Repeat([]byte{0xff}, 32), uint8(3), uint8(1), uint8(1))
	f.Fuzz(func(t *testing.T, file []byte, count, first, limit uint8) {
		tasks, err := List{bytes.NewReader(file), int64(len(file)), int(count)}.Read(int(first), int(limit))
		if _, refused := errors.AsType[*apierr.Error](err); refused {
			return
		}
		if err != nil || len(tasks) == 0 || len(tasks) > int(min(limit, count-first)) || tasks[0].Index == nil {
			t.Fatalf("got %v, %v", tasks, err)
		}
	})
}
