package queueimport

import (
	"cmp"
	"strings"
)

func (f *fair) placement() {
	if f.policy == nil {
		f.leaveOut(&setting{name: "queuePlacementPolicy"}, "without one, YARN makes a queue for each user, and %s; an application that names none goes to default, if there is one", noAutoCreation)
		return
	}
	for i, e := range f.policy.children {
		name := e.attributes["name"]
		s := &setting{name: "rule " + name, line: e.line}
		creates := !strings.EqualFold(e.attributes["create"], "false")
		for attribute := range e.attributes {
			if attribute != "name" && attribute != "create" && (attribute != "queue" || name != "default") {
				f.leaveOut(&setting{name: attribute + " of " + s.name, line: e.line}, unknown)
			}
		}
		switch target := targetOf(e); {
		case e.name != "rule":
			f.leaveOut(e.setting(), "it is not a <rule>")
		case name == "specified":
			if i > 0 {
				f.approximate(s, "a queue that the application names always comes before the other rules")
			}
			if creates {
				f.approximate(s, "%s, so naming one that does not exist is an error", noAutoCreation)
			} else {
				f.approximate(s, "naming a queue that does not exist is an error, and does not lead on to the next rule")
			}
		case name == "reject":
			f.leaveOut(s, "an application that no rule places goes to default or to the only queue, and is refused only if there is neither")
		case target == "":
			f.leaveOut(s, "Weft has no such rule")
		default:
			f.place(s, rule{target: target})
			if creates && name != "default" && name != "secondaryGroupExistingQueue" {
				f.approximate(s, "%s, so it matches only where the queue exists", noAutoCreation)
			}
		}
	}
}

// targetOf returns the full name that a rule leads to, or "" if it leads to none.
func targetOf(e *element) string {
	own, parent := "", "root"
	switch e.attributes["name"] {
	case "default":
		return "root." + strings.TrimPrefix(cmp.Or(strings.TrimSpace(e.attributes["queue"]), "default"), "root.")
	case "user", "nestedUserQueue":
		own = theUser
	case "primaryGroup":
		own = primaryGroup
	case "secondaryGroupExistingQueue":
		own = secondaryGroup
	}
	if len(e.children) > 0 {
		parent = targetOf(e.children[len(e.children)-1])
	}
	if own == "" || parent == "" {
		return ""
	}
	return parent + "." + own
}
