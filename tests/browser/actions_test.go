package browser

import (
	"os"
	"testing"
)

// offered waits until a page's heading has just these buttons.
func (p *tab) offered(title, names string) {
	p.t.Helper()
	p.see("h1", title)
	p.until(script(`[...document.querySelectorAll('.heading button:enabled')].map(button => button.name).join() === %s`, names))
}

func (p *tab) choose(value string) {
	p.t.Helper()
	p.see(`dialog option[value="` + value + `"]`)
	eval[any](p, script(`document.querySelector('dialog select').value = %s`, value))
}

func (s site) offers(t *testing.T) {
	owner := s.addUser("owner")
	watched, free := s.detach("--config", owner, "--name", "watched", "--queue", "before", "--", "sleep", "600"), s.detach("--name", "free", "--", "sleep", "600")
	steward := s.tab(t).signIn(s.SignIn(s.addUser("steward")).Token)
	steward.expect("403", "404")
	steward.open("/apps/" + watched)
	steward.offered("watched", "move,kill")
	steward.open("/apps/" + free)
	steward.offered("free", "")
	steward.open("/nodes/node0")
	steward.offered("node0", "")

	p := s.tab(t).signIn(s.SignIn(owner).Token)
	p.expect("404", "409")
	p.open("/apps/" + watched)
	p.click("[name=move]")
	p.see("dialog option", "default")
	p.gone(`dialog option[value="root.after"]`)
	s.MustRun("app", "kill", watched)
	p.click("dialog [type=submit]")
	p.see("dialog .refusal", "Refused: "+watched+" has ended")
	p.click("dialog [type=button]")
	s.MustRun("app", "kill", free)
	p.offered("watched", "")

	// The application ends by itself while the dialog is open.
	gate := t.TempDir() + "/go"
	brief := s.detach("--config", owner, "--", "sh", "-c", `until [ -e "$0" ]; do sleep 0.1; done`, gate)
	p.open("/apps/" + brief)
	p.see(".facts", brief)
	p.click("[name=kill]")
	p.see("dialog")
	must(t, os.WriteFile(gate, nil, 0o600))
	s.MustRun("app", "wait", brief)
	p.click("dialog [type=submit]")
	p.see(".notice", "had already ended (succeeded), so nothing was killed")
}
