package check

import (
	"cmp"
	"path"
	"slices"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

const (
	// MaxDependencies is how many applications one may wait for.
	MaxDependencies = 100

	// MaxUpstreams is the same, with the batches that those rerun.
	MaxUpstreams = 1000

	// MaxStageTasks bounds a batch whose tasks others wait for or read, since clientapi holds how each has ended. It also
	// bounds one whose tasks wait, for the reason that [MaxThrottled] does.
	MaxStageTasks = 500_000
)

// A batch's master gives its tasks a file of this name and source, which a node of an older release refuses.
const (
	InputsFolder = "in"
	InputsSource = "weft:inputs"
)

// dependencies checks what a submission waits for, and spells each id in the one way in which it is compared.
func dependencies(r *weftv1.SubmitRequest) error {
	after, batch := r.GetBegin().GetAfter(), r.GetBatch()
	if err := atMost("begin.after", len(after), MaxDependencies, "items"); err != nil {
		return err
	}
	own, _ := ids.ParseApp(r.GetApplicationId()) // zero if it has reserved none
	var named []string
	err := Each("begin.after", after, func(d *weftv1.Dependency) error {
		id, err := ID("application_id", d.GetApplicationId(), ids.ParseApp)
		switch {
		case err != nil:
			return err
		case id == own && r.GetApplicationId() != "":
			return apierr.New(apierr.Invalid, "application_id", "%s would wait for itself, which is a cycle", id)
		case slices.Contains(named, id.String()):
			return apierr.New(apierr.Invalid, "application_id", "%s is named twice; wait for it in one way", id)
		}
		d.ApplicationId, named = id.String(), append(named, id.String())
		return dependencyKind(d.GetKind(), batch)
	})
	return cmp.Or(err, Under("batch", inputs(batch, named)))
}

func dependencyKind(kind weftv1.Dependency_Kind, batch *weftv1.Batch) error {
	switch {
	case kind == weftv1.Dependency_SUCCEEDED || kind == weftv1.Dependency_ENDED:
	case kind != weftv1.Dependency_EACH:
		return apierr.New(apierr.Invalid, "kind", "must be SUCCEEDED, ENDED or EACH")
	case batch == nil:
		return apierr.New(apierr.Invalid, "kind", "is EACH, which only a batch has the tasks for")
	case batch.GetGang():
		return apierr.New(apierr.Invalid, "kind", "is EACH, and the tasks of a gang start together; wait for the whole batch")
	case batch.GetCount() > MaxStageTasks:
		return apierr.New(apierr.Limit, "kind", "is EACH, with which a batch may have %d tasks, and not %d; split it", MaxStageTasks, batch.GetCount())
	}
	return nil
}

func inputs(batch *weftv1.Batch, awaited []string) error {
	from := batch.GetInputsFrom()
	if len(from) > 0 && slices.ContainsFunc(batch.GetLaunch().GetFiles(), func(f *weftv1.File) bool { return path.Clean(f.GetName()) == InputsFolder }) {
		return apierr.New(apierr.Invalid, "inputs_from", "go in the folder %q, and a file of the launch has that name; rename it", InputsFolder)
	}
	if batch.GetRerunOf() != "" {
		if _, err := ID("rerun_of", batch.GetRerunOf(), ids.ParseApp); err != nil {
			return err
		}
	}
	next := 0
	return Each("inputs_from", from, func(text string) error {
		id, err := ID("", text, ids.ParseApp)
		switch {
		case err != nil:
			return err
		case !slices.Contains(awaited, id.String()):
			return apierr.New(apierr.Invalid, "", "%s is not among the applications that the submission waits for; add it to begin.after", id)
		case slices.Contains(from[:next], id.String()):
			return apierr.New(apierr.Invalid, "", "%s is named twice", id)
		}
		from[next], next = id.String(), next+1
		return nil
	})
}
