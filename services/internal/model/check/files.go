package check

import (
	"cmp"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
	"github.com/weftrm/weft/shared/transfer"
)

// maxOffset is far above any store, and keeps sums from overflowing.
const maxOffset = 1 << 50

// Chunk checks the name of a piece of an uploaded file.
func Chunk(hash string, offset int64) error { return cmp.Or(chunkOffset(offset), SHA256(hash)) }

func chunkOffset(offset int64) error {
	if offset < 0 || offset > maxOffset || offset%launch.ChunkSize != 0 {
		return apierr.New(apierr.Invalid, "offset", "must be a multiple of %d, from 0 up to 2^50, not %d", launch.ChunkSize, offset)
	}
	return nil
}

// FileData checks what a request has of an upload.
func FileData(r *weftv1.PutFileRequest) error {
	if r.GetPart() != nil {
		return part(r.GetPart(), r.GetData())
	}
	if n := len(r.GetData()); n == 0 || n > launch.ChunkSize {
		return apierr.New(apierr.Invalid, "data", "must have from 1 to %d bytes, not %d", launch.ChunkSize, n)
	}
	return nil
}

func part(p *weftv1.Part, data []byte) error {
	switch {
	case len(data) > 0:
		return apierr.New(apierr.Invalid, "part", "is in place of data, so give only one of them")
	case p.GetKey() == "" && (p.GetLength() <= 0 || p.GetLength() > transfer.PartSize || p.GetLength()%launch.ChunkSize != 0):
		return apierr.New(apierr.Invalid, "part.length", "must be a multiple of %d, up to %d, not %d", launch.ChunkSize, transfer.PartSize, p.GetLength())
	}
	return nil
}

// Result checks a piece of a container's results.
func Result(r *weftv1.PutResultRequest) error {
	switch {
	case r.Begin != nil:
		return atLeast("begin", r.GetBegin(), 0)
	case r.GetPart() != nil:
		return cmp.Or(chunkOffset(r.GetOffset()), part(r.GetPart(), r.GetData()))
	case r.GetSha256() != "":
		return cmp.Or(Chunk(r.GetSha256(), r.GetOffset()), atMost("data", len(r.GetData()), launch.ChunkSize, "bytes"))
	case len(r.GetData()) != launch.ChunkSize:
		return apierr.New(apierr.Invalid, "data", "must have %d bytes in all but the last chunk, not %d", launch.ChunkSize, len(r.GetData()))
	}
	return chunkOffset(r.GetOffset())
}

// RemoveFiles checks that a request names one thing to remove.
func RemoveFiles(r *weftv1.RemoveFilesRequest) error {
	_, notApp := ids.ParseApp(r.GetId())
	switch {
	case r.GetUnused() && r.GetUnknown() || (r.GetUnused() || r.GetUnknown()) == (r.GetId() != ""):
		return apierr.New(apierr.Invalid, "", "give exactly one of id, unused and unknown")
	case r.GetId() != "" && notApp != nil && SHA256(r.GetId()) != nil:
		return apierr.New(apierr.Invalid, "id", "%.80q is neither an application's id nor the SHA-256 of an upload", r.GetId())
	}
	return nil
}

// User checks the name of a user in a request.
func User(name string) error { return Under("user", word(name)) }
