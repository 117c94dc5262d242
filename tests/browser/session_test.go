package browser

import (
	"strings"
	"testing"

	"github.com/weftrm/weft/tests/internal/cluster"
)

// addUser makes a user, and returns their client file.
func (s site) addUser(name string) string {
	return strings.TrimSpace(s.MustRun("creds", "add", "user", name, "--dir", s.Dir))
}

func (s site) badLinks(t *testing.T) {
	expired, revoked := s.SignIn(s.Config, "--lifetime", "1s").Token, s.SignIn(s.addUser("leaver")).Token
	leaver := s.tab(t).signIn(revoked)
	leaver.expect("401", "503")
	second := leaver.beside()
	second.expect("401", "503")
	second.visit("/nodes/node0")
	s.MustRun("creds", "revoke", "user", "leaver", "--dir", s.Dir)
	second.see(".signin", "You have been signed out", "revoked")
	leaver.see(".signin", "You have been signed out", "revoked")

	p := second.signIn(s.Token)
	cluster.Eventually(t, "the link to expire", func() bool {
		return eval[int](p, script(`fetch('/api/v1/session', {headers: {Authorization: 'Bearer ' + %s}}).then(reply => reply.status)`, expired)) == 401
	})
	refused := func(why string) {
		t.Helper()
		p.see(".notice", "That sign-in link was refused", why, "still signed in")
		p.see("h1", "Applications")
		p.at("/apps")
		if !eval[bool](p, script(`localStorage.getItem('weft.token') === %s`, s.Token)) {
			t.Errorf("the link that says %q has ended the session", why)
		}
		p.click(".notice button")
		p.see(".notice:empty")
	}
	p.visit("/apps#token=" + expired)
	refused("expired")
	for token, why := range map[string]string{revoked: "revoked", s.Token[:len(s.Token)/2]: "weft ui", "": "weft ui"} {
		eval[any](p, script(`location.hash = 'token=' + %s`, token)) // as when it is pasted into the address bar
		refused(why)
	}
	leaver.see("h1", "Queues")
}
