package state

import weftv1 "github.com/weftrm/weft/schemas/weft/v1"

// MaxPriority returns the most that a plain user's priority counts for against the queue's other users.
func (q *Queue) MaxPriority() int32 {
	for q.Parent != nil && q.Spec.MaxPriority == nil {
		q = q.Parent
	}
	return q.Spec.GetMaxPriority()
}

// EffectivePriority returns what the application's priority counts for against other users.
func (a *App) EffectivePriority() int32 {
	if a.Priority <= 0 || a.AdminPriority {
		return a.Priority
	}
	return min(a.Priority, a.Queue.MaxPriority())
}

// OwnPriority returns what it counts for among the user's own applications of equal [App.EffectivePriority].
func (a *App) OwnPriority() int32 {
	if a.Queue.Spec.GetPolicy() == weftv1.QueueSpec_FAIR_APPS { // which takes no account of whose they are
		return a.EffectivePriority()
	}
	return a.Priority
}

// Outranks reports whether priority puts the application before another. Between queues it never does.
func (a *App) Outranks(other *App) bool {
	if a.Queue != other.Queue {
		return false
	}
	ours, theirs := a.EffectivePriority(), other.EffectivePriority()
	return ours > theirs || ours == theirs && a.OwnPriority() > other.OwnPriority() && a.User == other.User
}
