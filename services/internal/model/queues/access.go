package queues

import (
	"slices"
	"strings"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/state"
	"github.com/weftrm/weft/shared/apierr"
	"github.com/weftrm/weft/shared/ids"
)

// UserPattern stands for the user in the queue of a placement rule.
const UserPattern = "{user}"

func inGroup(s *state.State, group string, caller *journalpb.Caller) bool {
	return slices.Contains(caller.GetGroups(), group) || slices.Contains(s.Config.GetGroups()[group].GetUsers(), caller.GetUser())
}

func lists(s *state.State, access *weftv1.Access, caller *journalpb.Caller) bool {
	return slices.Contains(access.GetUsers(), "*") || slices.Contains(access.GetUsers(), caller.GetUser()) ||
		slices.ContainsFunc(access.GetGroups(), func(group string) bool { return inGroup(s, group, caller) })
}

// Administers reports whether a caller is an admin of a queue, of one above it, or of the cluster.
func Administers(s *state.State, caller *journalpb.Caller, q *state.Queue) bool {
	for ; q != nil; q = q.Parent {
		if lists(s, q.Spec.GetAdmin(), caller) {
			return true
		}
	}
	return caller.GetAdmin()
}

// MayControl refuses a caller who may not kill or change an application, or read its output.
func MayControl(s *state.State, caller *journalpb.Caller, app *state.App) error {
	if ids.User(caller.GetUser()) != app.User && !Administers(s, caller, app.Queue) {
		return apierr.New(apierr.Forbidden, "", "%s belongs to %s, and %s is not an admin of the cluster or of %s", app.ID, app.User, caller.GetUser(), app.Queue.Path)
	}
	return nil
}

// Destination returns the leaf that a caller puts an application in: the one named or, with no name, the
// one that the placement rules choose.
func Destination(s *state.State, caller *journalpb.Caller, name string) (*state.Queue, error) {
	if name == "" {
		name = placed(s, caller)
	}
	q, err := find(s, name)
	switch {
	case err != nil:
		return nil, err
	case !q.Leaf():
		return nil, apierr.New(apierr.Invalid, "queue", "%s has queues beneath it, and takes no applications; name one of %s", q.Path, leaves(q))
	case q.Draining:
		return nil, apierr.New(apierr.Conflict, "queue", "%s has been removed, and is draining; name one of %s", q.Path, leaves(s.Root))
	}
	if closed := closedTo(s, caller, q); closed != nil {
		return nil, apierr.New(apierr.Forbidden, "queue", "%s is not on the submit list of %s; choose another queue, or ask an admin", caller.GetUser(), closed.Path)
	}
	return q, nil
}

// closedTo returns the queue whose submit list keeps a caller out of a leaf, or nil if the caller may submit.
func closedTo(s *state.State, caller *journalpb.Caller, leaf *state.Queue) *state.Queue {
	listed := leaf
	for listed != nil && listed.Spec.GetSubmit() == nil {
		listed = listed.Parent
	}
	if listed == nil || lists(s, listed.Spec.GetSubmit(), caller) || Administers(s, caller, leaf) {
		return nil
	}
	return listed
}

// RightsOf returns where [MayControl] and [Destination] would let a caller through.
func RightsOf(s *state.State, caller *journalpb.Caller) *weftv1.Rights {
	rights := &weftv1.Rights{Admin: caller.GetAdmin()}
	for q := range s.Root.All() {
		if q.Leaf() && Administers(s, caller, q) {
			rights.AdminQueues = append(rights.AdminQueues, q.Path)
		}
		if q.Leaf() && !q.Draining && closedTo(s, caller, q) == nil {
			rights.SubmitQueues = append(rights.SubmitQueues, q.Path)
		}
	}
	return rights
}

func placed(s *state.State, caller *journalpb.Caller) string {
	user := caller.GetUser()
	for _, rule := range s.Config.GetPlacement() {
		if rule.GetUser() != "" && rule.GetUser() != user || rule.GetGroup() != "" && !inGroup(s, rule.GetGroup(), caller) {
			continue
		}
		// A dot in a user's name must not lead into another queue's children.
		name := strings.ReplaceAll(rule.GetQueue(), UserPattern, strings.ReplaceAll(user, ".", "_"))
		if q, err := find(s, name); err == nil && q.Leaf() && !q.Draining {
			return q.Path
		}
	}
	if only := s.Root.Spec.GetQueues(); len(only) == 1 && len(only[0].GetQueues()) == 0 {
		return "root." + only[0].GetName()
	}
	if s.Queue("root.default") != nil {
		return "root.default"
	}
	return "default"
}

// Names reports whether name is the full name path, or its last parts.
func Names(name, path string) bool { return path == name || strings.HasSuffix(path, "."+name) }

func find(s *state.State, name string) (*state.Queue, error) {
	if q := s.Queue(name); q != nil {
		return q, nil
	}
	var paths []string
	for q := range s.Root.All() {
		if Names(name, q.Path) {
			paths = append(paths, q.Path)
		}
	}
	switch len(paths) {
	case 0:
		return nil, apierr.New(apierr.NotFound, "queue", "there is no queue %q; name one of %s", name, leaves(s.Root))
	case 1:
		return s.Queue(paths[0]), nil
	}
	return nil, apierr.New(apierr.Invalid, "queue", "%q could be any of %s; name it in full", name, some(paths))
}

func leaves(under *state.Queue) string {
	var paths []string
	for q := range under.All() {
		if q.Leaf() && !q.Draining {
			paths = append(paths, q.Path)
		}
	}
	return some(paths)
}

func some(paths []string) string {
	const shown = 10
	if len(paths) > shown {
		paths = append(paths[:shown], "…")
	}
	return strings.Join(paths, ", ")
}
