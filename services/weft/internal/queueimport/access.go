package queueimport

import (
	"slices"
	"strings"
	"unicode"

	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
)

// maxListed bounds the names in all submit lists, which repeat those above them.
const maxListed = 500_000

func everybody(a *weftv1.Access) bool { return slices.Contains(a.GetUsers(), "*") }

// acl reads "user,user group,group". The first space divides the two, even if it is the first character.
func (im *importer) acl(s *setting) *weftv1.Access {
	users, groups, _ := strings.Cut(s.value, " ")
	if strings.TrimSpace(users) == "*" || strings.TrimSpace(groups) == "*" {
		return &weftv1.Access{Users: []string{"*"}}
	}
	names := func(text string, areUsers bool) []string {
		return slices.DeleteFunc(list(text), func(name string) bool {
			odd := name == "*" || strings.ContainsFunc(name, unicode.IsControl) || areUsers && name[0] == '@'
			if odd {
				im.approximate(s, "%.80q is left out: YARN takes it as one plain name, and Weft would not", name)
			} else if strings.ContainsFunc(name, unicode.IsSpace) {
				im.approximate(s, "%.80q is one name, as in YARN, where only the first plain space divides users from groups", name)
			}
			return odd
		})
	}
	return &weftv1.Access{Users: names(users, true), Groups: names(groups, false)}
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// setAccess writes the lists. YARN lets in whoever is on a queue's list or on one above it, and in Weft the nearest
// submit list decides, so each repeats those above. Admin lists add up in both.
func (im *importer) setAccess(adminKey string) {
	maySubmit, listed := map[*queue]*weftv1.Access{nil: {Users: []string{"*"}}}, 0
	for _, q := range im.queues {
		im.setAdmins(q, adminKey)
		above := maySubmit[q.parent]
		q.closed = q.closed || q.parent != nil && q.parent.closed
		own := im.submitters(q, above)
		maySubmit[q] = own
		if !proto.Equal(own, above) {
			q.spec.Submit = own
		}
		if q.submit != nil {
			listed += len(own.GetUsers()) + len(own.GetGroups())
			if listed > maxListed {
				im.refuse(q.submit, "the submit lists come to more than %d names; use groups", maxListed)
				return
			}
		}
	}
}

func (im *importer) submitters(q *queue, above *weftv1.Access) *weftv1.Access {
	if q.closed {
		if q.submit != nil {
			im.leaveOut(q.submit, "the queue takes no applications")
		}
		return new(weftv1.Access)
	} else if q.submit == nil {
		return above
	}
	own := im.acl(q.submit)
	switch {
	case everybody(own):
		return own
	case q.parent == nil: // its list takes the place of the default
		above = nil
	case everybody(above):
		im.leaveOut(q.submit, "it keeps nobody out in YARN, since a queue above lets everybody in, as root does by default")
		return above
	}
	return &weftv1.Access{Users: union(above.GetUsers(), own.GetUsers()), Groups: union(above.GetGroups(), own.GetGroups())}
}

func (im *importer) setAdmins(q *queue, key string) {
	if q.admin == nil {
		if q.parent == nil {
			im.leaveOut(&setting{name: key}, "with no list on root, YARN lets everybody kill and submit in every queue; for that, write `admin: [\"*\"]` at the top")
		}
		return
	}
	if admins := im.acl(q.admin); len(admins.GetUsers())+len(admins.GetGroups()) > 0 {
		q.spec.Admin = admins
	}
	if everybody(q.spec.GetAdmin()) {
		im.approximate(q.admin, "`admin: [\"*\"]` lets everybody kill applications there, and in Weft also read their output")
	}
}
