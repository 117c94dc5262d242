package state

import (
	"fmt"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/apierr"
)

// Update is one thing that a master has to hear of. The two frequent kinds only point to their container.
type Update struct {
	Term               Term
	Granted, Completed *Container
	Rare               *weftv1.Update
}

// Proto returns the update as masters see it.
func (u Update) Proto(r Resources) *weftv1.Update {
	if c := u.Granted; c != nil {
		granted := c.Proto(r) // as it was, since a changed update follows for each resize
		granted.Resources, granted.Version, granted.Opportunistic = r.Proto(c.Ask.Size), 0, c.Ask.Placement.GetOpportunistic()
		return &weftv1.Update{Kind: &weftv1.Update_Granted{Granted: granted}}
	}
	if c := u.Completed; c != nil {
		return &weftv1.Update{Kind: &weftv1.Update_Completed{Completed: &weftv1.Completion{
			Container: c.Proto(r), ExitStatus: int32(c.Exit), Diagnostics: c.Diagnostics, Replaced: c.Taken,
		}}}
	}
	return u.Rare
}

// Updates holds an application's updates until its master commits them.
type Updates struct {
	Committed   Cursor
	Checkpoint  []byte
	Serial      uint64 // of the latest attempt's last commit
	Uncommitted []Update
}

// Cursor is a place in an application's updates. A scheduler never writes two histories in one term,
// so equal cursors mean equal updates, even if the end of the journal was once lost and written again.
type Cursor struct {
	Epoch uint32
	Term  Term // in which the last update before the cursor was made
	Count uint64
}

// CursorOf reads a cursor as commands hold it.
func CursorOf(c *journalpb.Cursor) Cursor {
	return Cursor{c.GetEpoch(), Term(c.GetTerm()), c.GetCount()}
}

// Proto reverses [CursorOf].
func (c Cursor) Proto() *journalpb.Cursor {
	return &journalpb.Cursor{Epoch: c.Epoch, Term: uint64(c.Term), Count: c.Count}
}

// Committed returns an application's committed cursor.
func (s *State) Committed(app *App) Cursor {
	return Cursor{s.Epoch, app.Updates.Committed.Term, app.Updates.Committed.Count}
}

// Next returns the cursor after an update that follows c.
func (s *State) Next(c Cursor, u Update) Cursor { return Cursor{s.Epoch, u.Term, c.Count + 1} }

// After returns the updates after a cursor, and the cursor that they follow. One that is behind the
// committed cursor stands for it. One that this journal never gave out is an error about the given field.
func (s *State) After(app *App, field string, c Cursor) (Cursor, []Update, error) {
	u, committed := &app.Updates, s.Committed(app)
	if c.Epoch != s.Epoch {
		return c, nil, apierr.New(apierr.Stale, field, "is from epoch %d, and the cluster is in epoch %d; register again", c.Epoch, s.Epoch)
	}
	if c.Count < committed.Count || c == committed {
		return committed, u.Uncommitted, nil
	}
	skip := c.Count - committed.Count
	if skip > uint64(len(u.Uncommitted)) {
		return c, nil, apierr.New(apierr.Stale, field, "is past the end of the application's updates")
	}
	if skip == 0 || u.Uncommitted[skip-1].Term != c.Term {
		return c, nil, apierr.New(apierr.Stale, field, "belongs to another history than the journal's")
	}
	return c, u.Uncommitted[skip:], nil
}

func (s *State) addUpdate(app *App, u Update) {
	if app.Verdict == nil { // after that, no master is left to read it
		u.Term = s.Terms[journalpb.Role_ROLE_SCHEDULER]
		app.Updates.Uncommitted = append(app.Updates.Uncommitted, u)
	}
}

func (s *State) addRare(app *App, u *weftv1.Update) { s.addUpdate(app, Update{Rare: u}) }

func (s *State) commitUpdates(app *App, e *journalpb.UpdatesCommitted) (Change, error) {
	u := &app.Updates
	n := e.GetCount() - u.Committed.Count
	if n > uint64(len(u.Uncommitted)) {
		return Change{}, fmt.Errorf("%s commits %d updates, which it does not have", app.ID, e.GetCount())
	}
	if n > 0 {
		u.Committed = Cursor{s.Epoch, u.Uncommitted[n-1].Term, e.GetCount()}
		clear(u.Uncommitted[:n])
		u.Uncommitted = u.Uncommitted[n:]
	}
	if e.Checkpoint != nil {
		u.Checkpoint, u.Serial = e.GetCheckpoint(), e.GetSerial()
	}
	return Change{}, nil
}
