package queueimport

import (
	"cmp"
	"slices"
	"strings"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/model/queues"
)

// The parts of a target that stand for the submitter.
const (
	theUser        = "%user"
	primaryGroup   = "%primary_group"
	secondaryGroup = "%secondary_group"
)

const maxRules = 10_000

// rule sends a user, a group or, with neither, everybody to a target: the last parts of a full name.
type rule struct{ user, group, target string }

// place adds the placement rules that do what one of YARN's does. Weft has no pattern for a group, so a
// target with one becomes a rule for each queue that it could name.
func (im *importer) place(s *setting, r rule) {
	im.rules++
	if im.rules > maxRules || len(im.config.GetPlacement()) > maxRules {
		im.refuse(s, "there can be %d placement rules at most", maxRules)
		return
	}
	parts := strings.Split(r.target, ".")
	var rules []rule
	seen := map[rule]bool{}
	for _, q := range im.queues[1:] {
		if to, ok := r.to(q, parts); ok && !seen[to] {
			seen[to], rules = true, append(rules, to)
		}
	}
	switch {
	case len(rules) == 0:
		im.leaveOut(s, "%.200q names no queue that takes applications, and %s", r.target, noAutoCreation)
		return
	case len(rules) > 1 && !strings.Contains(r.target, "%"):
		im.leaveOut(s, "%.200q could be any of several queues", r.target)
		return
	case slices.Contains(parts, primaryGroup) || slices.Contains(parts, secondaryGroup):
		im.approximate(s, "%.200q becomes a rule for each queue, which matches any of a user's groups; Weft has no primary group", r.target)
	}
	for _, to := range rules {
		im.config.Placement = append(im.config.Placement, &weftv1.PlacementRule{User: to.user, Group: to.group, Queue: to.target})
	}
}

// to returns the rule, in Weft's names, by which r leads to a queue, if it does.
func (r rule) to(leaf *queue, parts []string) (rule, bool) {
	if !leaf.leaf() {
		return r, false
	}
	r.target = leaf.weftPath
	q := leaf
	for _, part := range slices.Backward(parts) {
		if q == nil {
			return r, false
		}
		switch part {
		case theUser:
			user := owner(q)
			if q.parent == nil || cmp.Or(r.user, user) != user {
				return r, false
			}
			if r.user == "" && q == leaf && q.spec.GetName() == user {
				r.target = q.parent.weftPath + "." + queues.UserPattern
			} else {
				r.user = user
			}
		case primaryGroup, secondaryGroup:
			if q.parent == nil || cmp.Or(r.group, owner(q)) != owner(q) {
				return r, false
			}
			r.group = owner(q)
		default:
			if part != q.name {
				return r, false
			}
		}
		q = q.parent
	}
	return r, true
}

// owner returns the user or group that a queue is named after.
func owner(q *queue) string { return strings.ReplaceAll(q.name, "_dot_", ".") }
