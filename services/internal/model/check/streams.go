package check

import (
	"cmp"
	"math"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
)

// MaxProgram is how much of the name of a program is recorded for an exec.
const MaxProgram = 128

// OpenStream checks a request for a stream, but for its container.
func OpenStream(r *weftv1.OpenStreamRequest) error {
	err := cmp.Or(
		required("stream", r.GetStream() != 0), required("exec, attach or port", r.GetTarget() != nil), between("port", r.GetPort(), 0, math.MaxUint16),
		Under("exec", streamProcess(r.GetExec())), Under("attach", streamProcess(r.GetAttach())),
	)
	switch {
	case err != nil:
		return err
	case r.GetExec() != nil && len(r.GetExec().GetCommand()) == 0:
		return required("exec.command", false)
	case len(r.GetAttach().GetCommand()) > 0:
		return apierr.New(apierr.Invalid, "attach.command", "is that of the container's launch, so leave it out")
	case r.GetPatienceMs() != 0:
		return between("patience_ms", int64(r.GetPatienceMs()), time.Second.Milliseconds(), time.Hour.Milliseconds())
	}
	return nil
}

func streamProcess(p *weftv1.StreamProcess) error {
	for _, name := range sortedKeys(p.GetEnv()) {
		if strings.HasPrefix(name, "WEFT_") { // a node may know a container's processes by them
			return apierr.New(apierr.Invalid, "env", "%.80q starts with WEFT_, and those stay as the container has them", name)
		}
	}
	return cmp.Or(
		atMost("", proto.Size(p), MaxLaunch, "bytes"), process(p.GetCommand(), p.GetEnv()),
		between("terminal.rows", int64(p.GetTerminal().GetRows()), 0, math.MaxUint16),
		between("terminal.columns", int64(p.GetTerminal().GetColumns()), 0, math.MaxUint16),
	)
}

func attachedBatch(b *weftv1.Batch) error {
	if b.GetLaunch().GetAttached() && b.GetRetries() > 0 {
		return apierr.New(apierr.Invalid, "launch.attached", "cannot go with retries, since a task's input cannot be given again")
	}
	return nil
}
