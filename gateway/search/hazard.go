package search

import (
	"slices"
	"strings"
)

// A hazard holds the terms that a step must use to get a tool that may destroy something.
type hazard struct {
	destroying []string // the verbs by which it deletes or closes
	objects    []string // what it may do that to
	verbs      []string // the verbs of its name, if only its annotations call it destructive
}

// hazard returns nil for a tool that neither deletes nor closes, going by its name
// and the start of its summary, and that is not annotated as destructive.
func (v *vocabulary) hazard(name []token, summary string, annotated bool) *hazard {
	destroys := func(t token) bool { return v.actionOf(t.word).destroys() }
	destroying, objects := termsWhere(name, destroys), termsWhere(name, func(t token) bool { return !destroys(t) })
	fields := strings.Fields(summary)
	for i, field := range fields[:min(len(fields), 3)] {
		if verb := lettersOf(field); v.actionOf(verb).destroys() {
			objects = append(objects, stem(v.noun(fields[i+1:])))
			if destroying == nil {
				destroying = []string{stem(verb)}
			}
		}
	}
	switch {
	case destroying != nil:
		return &hazard{destroying: destroying, objects: objects}
	case annotated:
		return &hazard{verbs: termsWhere(name, func(t token) bool { return v.actions[t.word] != unknown })}
	}
	return nil
}

func termsWhere(tokens []token, keep func(token) bool) (terms []string) {
	for _, t := range tokens {
		if keep(t) {
			terms = append(terms, t.term)
		}
	}
	return terms
}

// asksFor reports whether a step asks for what a tool with this hazard does.
// "Remove the label from the issue" does not ask for delete_issue.
func (v *vocabulary) asksFor(s step, h *hazard) bool {
	if h == nil {
		return true
	}
	if h.destroying == nil {
		return v.meansAny(s.verb, h.verbs...)
	}
	for _, verb := range h.destroying {
		if !v.meansAny(s.verb, verb) {
			return false
		}
	}
	return v.meansAny(v.noun(strings.Fields(s.object)), h.objects...)
}

// meansAny reports whether a word is one of the terms or a synonym of one. A related word is not enough.
func (v *vocabulary) meansAny(word string, terms ...string) bool {
	if word = lettersOf(word); word == "" {
		return false
	}
	for _, t := range v.tokens(word) {
		for _, s := range append([]sense{{t.term, 1}}, v.senses[t.term]...) {
			if s.weight >= sameWeight && slices.Contains(terms, s.term) {
				return true
			}
		}
	}
	return false
}
