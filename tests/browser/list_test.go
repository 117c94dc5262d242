package browser

import (
	"strings"
	"testing"
)

// lists waits until the table has just these applications, in this order.
func (p *tab) lists(names ...string) {
	p.t.Helper()
	p.until(script(`[...document.querySelectorAll('tbody .named a')].map(a => a.textContent).join() === %s`, strings.Join(names, ",")))
}

func (s site) sorting(t *testing.T) {
	user := s.addUser("margaret")
	s.MustRun("run", "--config", user, "--name", "ended", "--vcores", "0.1", "--", "true")
	old := s.detach("--config", user, "--name", "old", "--vcores", "0.1", "--memory", "64M", "--", "sleep", "600")
	large := s.detach("--config", user, "--name", "large", "--vcores", "1", "--memory", "64M", "--", "sleep", "600")
	p := s.tab(t).signIn(s.Token)
	p.open("/apps")
	p.focus("[name=user]")
	p.press("Garet")
	p.focus("[name=queue]")
	p.press("defau")
	p.at("/apps?user=Garet&queue=defau")
	p.lists("large", "old", "ended")
	p.click("th [value=vcore_seconds]")
	p.see("th[aria-sort]", "Vcore-seconds")
	p.lists("large", "old", "ended")
	p.click("th [value=duration]")
	p.lists("old", "large", "ended")

	p.open("/apps?user=margaret&order=duration&limit=1")
	p.lists("old")
	for _, name := range []string{"large", "ended"} {
		p.click("[rel=next]")
		p.lists(name)
	}
	p.click("tbody a")
	p.see("h1", "ended")
	eval[any](p, `history.back(), 0`)
	for _, name := range []string{"large", "old"} {
		p.see("[rel=prev]", "Previous")
		p.click("[rel=prev]")
		p.lists(name)
	}
	s.MustRun("app", "kill", old)
	s.MustRun("app", "kill", large)
}
