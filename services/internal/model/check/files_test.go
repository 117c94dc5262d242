package check_test

import (
	"fmt"
	"strings"
	"testing"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/check"
	"github.com/weftrm/weft/services/internal/testkit/apitest"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/transfer"
)

const chunk = launch.ChunkSize

func TestChunk(t *testing.T) {
	for _, offset := range []int64{0, chunk, 1 << 50} {
		if err := check.Chunk(someHash, offset); err != nil {
			t.Errorf("at %d: %v", offset, err)
		}
	}
	for _, offset := range []int64{-chunk, 1, chunk + 1, 1<<50 + chunk} {
		apitest.WantRefusal(t, check.Chunk(someHash, offset), apierr.Invalid, "offset", fmt.Sprint("not ", offset))
	}
	for _, hash := range []string{"", "a.>", someHash[1:], someHash + "0", someHash + "\n", strings.ToUpper(someHash)} {
		apitest.WantRefusal(t, check.Chunk(hash, 0), apierr.Invalid, "sha256", "64 lower-case hexadecimal digits")
	}
}

// part tries what an upload and results have alike.
func (r rule) part() {
	r.t.Helper()
	length := func(n int) string { return fmt.Sprintf(`"part": {"length": %d}`, n) }
	r.accepts(length(chunk), length(transfer.PartSize), `"part": {"key": "a"}`)
	r.refuses(length(chunk)+`, "data": "AA=="`, "part", "only one of them")
	for _, n := range []int{-chunk, 0, chunk + 1, transfer.PartSize + chunk} {
		r.refuses(length(n), "part.length", fmt.Sprint("not ", n))
	}
}

func TestFileData(t *testing.T) {
	r := ruleOf(t, check.FileData)
	r.part()
	r.accepts(`"data": "AA=="`)
	r.refuses(``, "data", "not 0")
	apitest.WantLimit(t, chunk, apierr.Invalid, "data", func(n int) error { return check.FileData(&weftv1.PutFileRequest{Data: make([]byte, n)}) })
}

func TestResult(t *testing.T) {
	r := ruleOf(t, check.Result)
	r.part()
	r.from(0, "begin", `"begin": %d`)
	r.accepts(`"sha256": "` + someHash + `"`)
	r.refuses(`"sha256": "a"`, "sha256", "64 lower-case")
	r.refuses(`"offset": 1, "sha256": "`+someHash+`"`, "offset", "not 1")
	r.refuses(`"offset": 1, "part": {"key": "a"}`, "offset", "not 1")
	r.refuses(`"data": "AA=="`, "data", "in all but the last chunk")
	apitest.WantRefusal(t, check.Result(&weftv1.PutResultRequest{Offset: 1, Data: make([]byte, chunk)}), apierr.Invalid, "offset", "not 1")
	apitest.WantLimit(t, chunk, apierr.Invalid, "data", func(n int) error { return check.Result(&weftv1.PutResultRequest{Data: make([]byte, n)}) })
	apitest.WantLimit(t, chunk, apierr.Limit, "data", func(n int) error {
		return check.Result(&weftv1.PutResultRequest{Sha256: someHash, Data: make([]byte, n)})
	})
}

func TestRemoveFiles(t *testing.T) {
	r, app := ruleOf(t, check.RemoveFiles), `"id": "`+someApp+`"`
	r.accepts(app, `"id": "`+someHash+`"`, `"unused": true`, `"unknown": true`)
	for _, fields := range []string{``, `"unused": true, "unknown": true`, app + `, "unused": true`, app + `, "unknown": true`} {
		r.refuses(fields, "", "exactly one of")
	}
	r.refuses(`"id": "`+someContainer+`"`, "id", "neither an application's id nor")
}
