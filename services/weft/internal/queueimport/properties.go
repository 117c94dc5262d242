package queueimport

import (
	"regexp"
	"strings"
)

const (
	maxSubstitutions = 20 // in one value, as in Hadoop
	maxSubstituted   = 4 * maxFile
)

// properties is a Hadoop configuration file, and remembers which of its keys have been asked for.
// As in Hadoop, the last property of a name wins unless an earlier one is final, and name and value may be attributes.
type properties struct {
	*importer
	byName      map[string]*property
	substituted int // bytes
}

type property struct {
	setting
	final, blank bool
	used         bool
	expanded     *setting
}

func (p *properties) read(configuration *element) {
	for _, e := range configuration.children {
		switch e.name {
		case "property":
			p.add(e)
		case "configuration":
			p.read(e)
		case "include":
			p.include(e)
		default:
			p.leaveOut(e.setting(), "it is not a <property>, so YARN ignores it too")
		}
	}
}

func (p *properties) add(e *element) {
	name, final := e.attributes["name"], e.attributes["final"]
	value, given := e.attributes["value"]
	for _, field := range e.children {
		switch text := string(field.text); field.name {
		case "name":
			name = text
		case "value":
			if given {
				p.leaveOut(field.setting(), "the property has several values, and only the last counts")
			}
			value, given = text, text != ""
		case "final":
			final = text
		case "include":
			p.include(field)
		case "description", "source", "tag":
		default:
			p.leaveOut(field.setting(), "it is no part of a property, so YARN ignores it too")
		}
	}
	next := &property{setting: setting{strings.TrimSpace(name), value, e.line}, final: final == "true", blank: !given}
	switch before := p.byName[next.name]; {
	case next.name == "":
		p.leaveOut(e.setting(), "it has no name")
	case before == nil:
		p.byName[next.name] = next
	case before.final:
		p.leaveOut(&next.setting, "line %d has made it final", before.line)
	case next.blank:
		before.final = next.final
		p.leaveOut(&next.setting, "it has no value, so that of line %d stands", before.line)
	default:
		p.leaveOut(&before.setting, "line %d sets it again", next.line)
		p.byName[next.name] = next
	}
}

var variablePattern = regexp.MustCompile(`\$\{[^}$ ]+\}`)

// raw returns a property with its variables replaced, even if it is only spaces.
func (p *properties) raw(name string) *setting {
	found := p.byName[name]
	if found == nil {
		return nil
	}
	found.used = true
	if found.expanded == nil && !found.blank {
		found.expanded = p.expand(found.setting)
	}
	return found.expanded
}

// get returns nil for a property that is missing or empty.
func (p *properties) get(name string) *setting {
	if s := p.raw(name); s.text() != "" {
		return s
	}
	return nil
}

func (p *properties) expand(s setting) *setting {
	for count := 0; p.err == nil; count++ {
		at := variablePattern.FindStringIndex(s.value)
		if at == nil {
			break
		}
		name := s.value[at[0]+2 : at[1]-1]
		s.value = s.value[:at[0]] + p.variable(&s, name) + s.value[at[1]:]
		p.substituted += len(s.value)
		if count == maxSubstitutions || p.substituted > maxSubstituted {
			p.refuse(&s, "its variables refer to themselves, or take more than %d replacements or %d MiB", maxSubstitutions, maxSubstituted>>20)
		}
	}
	return &s
}

func (p *properties) variable(s *setting, name string) string {
	if found := p.byName[name]; found != nil && !found.blank {
		found.used = true
		return found.value
	}
	if _, fallback, ok := strings.Cut(name, "-"); ok && strings.HasPrefix(name, "env.") {
		p.approximate(s, "YARN's environment is not known here, so %.80q takes its default", "${"+name+"}")
		return fallback
	}
	p.refuse(s, "%.80q is not defined in this file; write its value, or add a property of that name", "${"+name+"}")
	return ""
}
