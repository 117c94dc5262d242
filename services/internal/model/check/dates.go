package check

import (
	"cmp"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
)

const (
	// MaxAhead is how far ahead a maintenance window or a begin time may be, and how long a window may last.
	MaxAhead = 366 * 24 * time.Hour
	// MaxWindowNodes is how many nodes all maintenance windows together may name, so that one reply can list them.
	MaxWindowNodes = 10_000
)

// Window checks a new maintenance window or, if it has a number, the move of one.
func Window(w *weftv1.Window) error {
	err := cmp.Or(atLeast("number", w.GetNumber(), 0), date("start", w.GetStart()), between("length_ms", w.GetLengthMs(), 0, MaxAhead.Milliseconds()))
	switch isMove := w.GetNumber() != 0; {
	case err != nil:
		return err
	case isMove && (len(w.GetNodes()) > 0 || w.GetAll() || w.GetReason() != "" || w.TimeoutMs != nil || w.GetAllowUnlimited()):
		return apierr.New(apierr.Invalid, "number", "moves a window, which changes only its start and length_ms; for more, cancel it and plan another")
	case isMove:
		return required("start", w.GetStart() != nil || w.GetLengthMs() > 0)
	case w.GetAll() == (len(w.GetNodes()) > 0):
		return apierr.New(apierr.Invalid, "nodes", "give either these or all")
	}
	return cmp.Or(
		required("start", w.GetStart() != nil), required("length_ms", w.GetLengthMs() > 0), name("reason", w.GetReason()),
		atMost("nodes", len(w.GetNodes()), MaxWindowNodes, "items"), Each("nodes", w.GetNodes(), word),
		between("timeout_ms", w.GetTimeoutMs(), 0, MaxAhead.Milliseconds()),
	)
}

// Ahead refuses a time that is so far off that it must be a mistake.
func Ahead(field string, at, now time.Time) error {
	if at.Sub(now) > MaxAhead {
		return apierr.New(apierr.Invalid, field, "is %s, which is more than %d days after the cluster's time, %s",
			at.UTC().Format(time.RFC3339), MaxAhead/(24*time.Hour), now.UTC().Format(time.RFC3339))
	}
	return nil
}

// SubmissionID returns a submission's id, from whichever field has it.
func SubmissionID(r *weftv1.SubmitRequest) string {
	return cmp.Or(r.GetBegin().GetSubmissionId(), r.GetSubmissionId())
}

func submissionAndBegin(r *weftv1.SubmitRequest) error {
	switch begin := r.GetBegin(); {
	case begin == nil:
		return uuidIn("submission_id", r.GetSubmissionId())
	case r.GetSubmissionId() != "":
		return apierr.New(apierr.Invalid, "begin.submission_id", "takes the place of submission_id, so leave that out")
	default:
		return cmp.Or(uuidIn("begin.submission_id", begin.GetSubmissionId()), required("begin.at", begin.GetAt() != nil || len(begin.GetAfter()) > 0), date("begin.at", begin.GetAt()))
	}
}

func date(field string, at *timestamppb.Timestamp) error {
	if at != nil && !at.IsValid() {
		return apierr.New(apierr.Invalid, field, "is not a time in the years 1 to 9999")
	}
	return nil
}
