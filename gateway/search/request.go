package search

import (
	"iter"
	"strings"
)

// A role is the part that a word plays in a request.
type role uint8

const (
	intent    role = iota // says what to do
	quotation             // is inside quotation marks
	dictated              // is to be stored or passed on: "remember that the build is slow"
	subject               // is what the request is about: "find papers about slow builds"
	negated               // is a verb that must not be acted on: "do not delete"
)

const quotes = `"'“”‘’`

// fields yields each space-separated part of a query with its role. A query
// that starts with a quotation mark is taken as it stands.
func (v *vocabulary) fields(text string) iter.Seq2[string, role] {
	return func(yield func(string, role) bool) {
		var s sentence
		quoted := false
		for i, field := range v.plainFields(text) {
			quoted = quoted || i > 0 && strings.IndexAny(field, quotes) == 0
			role := quotation
			if !quoted {
				role = s.read(v, field)
			}
			if !yield(field, role) {
				return
			}
			end := strings.TrimRight(field, ").,;:!?")
			quoted = quoted && strings.TrimRight(end, quotes) == end
		}
	}
}

// A sentence follows one sentence of a query, to tell where its intent ends and its content starts.
type sentence struct {
	verb      string // its first word that is no stop word
	takesText bool   // the verb may go on with text to store or pass on
	previous  string // the latest word
	role      role   // of the latest word
}

// read returns the role of the next field.
func (s *sentence) read(v *vocabulary, field string) role {
	word := lettersOf(field)
	if s.role == intent {
		s.role = s.roleFrom(v, word)
	}
	role := s.role
	switch {
	case v.negations[s.previous] && v.actions[word].destroys():
		role = negated
	case s.verb == "" && !v.stop[word]:
		s.verb, s.takesText = word, v.dictates[word] || v.actions[word] == creates
	case s.previous == s.verb && v.actions[phraseKey(s.verb+"_"+word)] == creates: // "open an issue"
		s.takesText = true
	}
	s.previous = word
	switch field[len(field)-1] {
	case ':':
		if s.takesText {
			s.role = dictated
		}
	case '.', '?', '!':
		*s = sentence{}
	}
	return role
}

// roleFrom returns the role that the sentence has from word on, given that it has only stated its intent so far.
func (s *sentence) roleFrom(v *vocabulary, word string) role {
	afterVerb := s.previous == s.verb
	afterObject := !afterVerb && !v.stop[s.previous] && !v.weak[s.previous]
	switch {
	case s.verb == "":
		return intent
	case word == "saying" || v.recites[s.verb]:
		return dictated
	case word == "that" && afterVerb && v.dictates[s.verb]: // "reply that …"
		return dictated
	case (word == "that" || word == "about") && afterObject && s.takesText: // "file a bug that …"
		return dictated
	case (v.determiners[word] || v.pronouns[word]) && afterObject && v.dictates[s.verb]: // "tell Ann the build is slow"
		return dictated
	case word == "about" && afterObject && v.actions[s.verb] != unknown:
		return subject
	case word == "for" && afterObject && s.verb == "search":
		return subject
	}
	return intent
}
