package storage

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/launch"
)

// Level1 turns what format level 1 stored into records. That kept files as objects with these names:
//
//	USER/HASH/N                 a chunk of an upload
//	/APP/APP                    the list of the uploads that an application keeps
//	/APP/CONTAINER              the list of a container's results, written after them
//	/APP/CONTAINER/N            a chunk of those
//	USER/HASH/used, /APP/used   say when the group was last wanted
//	USER/HASH/until-N           says which chunk will be its last
//
// Only lists say whose an application is, so each must be shown to [Level1.NoteList] first.
type Level1 struct{ owners map[string]ids.User }

// NeedsList reports whether an object is a list, of an application whose user is not known yet.
func (l *Level1) NeedsList(name string) bool {
	parts := strings.Split(name, "/")
	return len(parts) == 3 && parts[0] == "" && parts[2] != "used" && l.owners[parts[1]] == ""
}

// NoteList takes the content of an object for which [Level1.NeedsList] is true.
func (l *Level1) NoteList(name string, data []byte) error {
	var list journalpb.KeptFiles
	if err := proto.Unmarshal(data, &list); err != nil {
		return fmt.Errorf("read the list %s: %w", name, err)
	}
	if l.owners == nil {
		l.owners = map[string]ids.User{}
	}
	l.owners[strings.Split(name, "/")[1]] = ids.User(list.GetUser())
	return nil
}

// File returns the record for an object, or nil if none is needed. A time that is zero stands for now.
func (l *Level1) File(name string, data []byte, written time.Time) (*journalpb.CatalogRecord, error) {
	parts := strings.Split(name, "/")
	if len(parts) < 3 {
		return nil, fmt.Errorf("%.200q is not the name of a stored file", name)
	}
	o, last := Object{user: l.owners[parts[1]], group: parts[1]}, parts[len(parts)-1]
	var err error
	if parts[0] != "" {
		o.user, err = ids.ParseToken[ids.User](parts[0])
	} else if strings.HasPrefix(parts[2], "container_") {
		o.kind = journalpb.Piece_RESULTS
		o.container, err = ids.ParseContainer(parts[2])
	}
	p := newPiece(0, data)
	switch chunk, notChunk := strconv.ParseInt(last, 10, 64); {
	case err != nil:
		return nil, fmt.Errorf("the stored file %.200q: %w", name, err)
	case o.user == "" || strings.HasPrefix(last, "until-"): // with no list, nobody could ever read it
		return nil, nil
	case notChunk == nil:
		p.Offset = chunk * launch.ChunkSize
	case last == "used":
		o.kind = journalpb.Piece_USE
	case last == o.group:
		o.kind = journalpb.Piece_KEPT_FILES
	default:
		p, err = sealOf(data)
	}
	return dated(o, p, written), err
}

// sealOf turns the list of a container's results into their last piece.
func sealOf(data []byte) (*journalpb.Piece, error) {
	var list journalpb.KeptFiles
	err := proto.Unmarshal(data, &list)
	seal, ofNothing := newPiece(0, nil), sha256.Sum256(nil)
	seal.Last, seal.Sha256 = true, hex.EncodeToString(ofNothing[:])
	for _, file := range list.GetFiles() {
		seal.Offset, seal.Sha256 = file.GetSize(), file.GetSha256()
	}
	return seal, err
}

// Log returns the record for a message whose subject is weft.logs.USER.APP.CONTAINER.STREAM.
func (*Level1) Log(subject string, data []byte, written time.Time) (*journalpb.CatalogRecord, error) {
	out, tokens := Output{LogChunk: new(weftv1.LogChunk)}, strings.Split(subject, ".")
	if len(tokens) != 6 {
		return nil, fmt.Errorf("%.200q is not the subject of stored output", subject)
	}
	err := proto.Unmarshal(data, out.LogChunk)
	if err == nil {
		out.User, err = ids.ParseToken[ids.User](tokens[2])
	}
	if err == nil {
		out.Container, err = ids.ParseContainer(tokens[4])
	}
	if err != nil {
		return nil, fmt.Errorf("the stored output %s: %w", subject, err)
	}
	return dated(out.object(), newPiece(out.GetOffset(), out.GetData()), written), nil
}

func dated(o Object, p *journalpb.Piece, written time.Time) *record {
	if !written.IsZero() {
		p.WrittenMs = written.UnixMilli()
	}
	return o.entry(p).record
}
