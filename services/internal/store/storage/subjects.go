package storage

import (
	"cmp"

	journalpb "github.com/weftrm/weft/schemas/journal"
	"github.com/weftrm/weft/shared/ids"
)

// The subjects of the catalog are laid out so that one purge removes all that a drop means:
//
//	weft.catalog.USER.GROUP.CLASS.-      a piece
//	weft.catalog.USER.GROUP.CLASS.RUN    one of a run of mergeable pieces
//	weft.catalog.drops
//	weft.catalog.quota.USER
const (
	subjectPrefix = "weft.catalog."
	dropSubject   = subjectPrefix + "drops"
	noRun         = "-"
)

// class is the kinds of object that are dropped together.
type class string

const (
	anyClass    class = ""
	fileClass   class = "file"
	stdoutClass class = "stdout"
	logClass    class = "log"
)

type kind = journalpb.Piece_Kind

func classOf(k kind) class {
	switch k {
	case journalpb.Piece_STDOUT:
		return stdoutClass
	case journalpb.Piece_STDOUT_LOG, journalpb.Piece_STDERR_LOG:
		return logClass
	default:
		return fileClass
	}
}

// subject has a wildcard for each part that is empty.
func subject(user ids.User, group string, c class, run string) string {
	return subjectPrefix + cmp.Or(ids.Token(user), "*") + "." + cmp.Or(group, "*") + "." + cmp.Or(string(c), "*") + "." + cmp.Or(run, "*")
}

func quotaEntry(user ids.User, bytes int64) entry {
	return entry{subjectPrefix + "quota." + ids.Token(user), &record{User: string(user), Kind: &journalpb.CatalogRecord_Quota{Quota: bytes}}}
}
