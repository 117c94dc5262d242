package clusterdir

import (
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/weftrm/weft/services/internal/transport/auth"
	"github.com/weftrm/weft/shared/ids"
)

// hold has servers refuse the credentials of every member but the one in [Dir.Client]. A folder that is made from a
// backup cannot know who has been revoked since.
func (d Dir) hold(r *Roster) error {
	r.keys.Hold()
	files, mirror := r.keys.IssuerFiles(d.Credentials()), d.Credentials().Service(auth.HistoryWriter, auth.Audit)
	if old, err := os.ReadFile(mirror); err == nil { // it is signed as auditors are
		creds, err := r.keys.Reissue(string(old))
		if err != nil {
			return err
		}
		files[mirror] = []byte(creds.Text)
	}
	files[d.keys()] = r.keys.Text()
	client, _ := os.ReadFile(d.Client()) // `weft dev` has none until it starts, and then calls [Dir.Admit]
	isOwner := func(m Member) bool {
		return m.Kind == User && strings.Contains(string(client), Dir("").Credentials().User(ids.User(m.Name)))
	}
	return errors.Join(r.release(isOwner), r.keys.Restart(r.Trust), d.stage(r, files))
}

// release gives some members that are held files that work. The copies that they had stay held.
func (r *Roster) release(chosen func(Member) bool) (err error) {
	for i, m := range r.Members {
		if r.Holding() && chosen(m) && r.Held(m) {
			if r.Members[i].Credentials, err = r.keys.Reissue(m.Text); err != nil {
				return err
			}
		}
	}
	return nil
}

// Holding reports whether the folder was made by a restore that has not been confirmed.
func (r *Roster) Holding() bool { return r.keys.Holding() }

// Held reports whether a member's file is refused until then.
func (r *Roster) Held(m Member) bool {
	if !r.Holding() {
		return false
	}
	claims, err := auth.Claims([]byte(m.Text))
	return err == nil && r.keys.Holds(claims.Issuer)
}

// Confirm ends the hold, if there is one. With newKeys the held members get new keys, and are returned. Without, all
// that was held works again, which includes any credentials that were made after the backup.
func (d Dir) Confirm(r *Roster, newKeys bool) (renewed []Member, err error) {
	if !r.Holding() {
		return nil, nil
	}
	if newKeys {
		renewed = slices.DeleteFunc(slices.Clone(r.Members), func(m Member) bool { return !r.Held(m) })
		for i, m := range r.Members {
			if r.Held(m) {
				r.Members[i].OldKey = ""
				if r.Members[i].Credentials, err = r.issue(m); err != nil {
					return nil, err
				}
			}
		}
		r.keys.RetireHeld()
	} else {
		r.keys.AcceptHeld()
	}
	files := r.keys.IssuerFiles(d.Credentials())
	files[d.keys()] = r.keys.Text()
	return renewed, errors.Join(r.keys.Update(r.Trust), d.stage(r, files))
}
