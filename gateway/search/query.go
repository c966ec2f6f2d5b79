package search

import (
	"path"
	"slices"
	"strings"
	"unicode"
)

// Only the start of a longer query is read.
const (
	maxQuery    = 2 << 10
	maxConcepts = 64
)

// A query is what a search asks for.
type query struct {
	concepts []concept
	phrases  []token
	names    []string // the terms of whole tool names that it may spell
	action   action
}

// A concept is one thing that a query mentions. A document scores by the best of its senses.
type concept struct {
	term   string
	weight float64
	senses []sense
}

// A mention is a word of a query, in lower case.
type mention struct {
	word    string
	weight  float64
	literal bool // part of a value, such as a path or a quotation
}

func (ix *Index) parse(text string) query {
	text = clip(text, maxQuery)
	v := ix.vocabulary
	q := query{names: []string{exactMark + squash(text)}}
	for field := range strings.FieldsSeq(text) {
		field = field[strings.LastIndexAny(strings.TrimRight(field, "./:"), "./:")+1:]
		if name := exactMark + squash(field); (strings.ContainsAny(field, "_-") || len(v.humps("x"+field[min(1, len(field)):])) > 1) && !slices.Contains(q.names, name) {
			q.names = append(q.names, name)
		}
	}

	mentions := v.mentions(text)
	var tokens []token
	var carried []sense
	for i, m := range mentions {
		if len(q.concepts) >= maxConcepts {
			break
		}
		word, weight := m.word, m.weight/(1+laterDecay*float64(len(q.concepts)))
		extra := carried
		carried = nil
		var phrase string
		if i+1 < len(mentions) {
			next := mentions[i+1].word
			phrase = stem(word) + " " + stem(next)
			extra = append(extra, v.senses[phrase]...)
			if joined := stem(word + next); ix.terms[joined].docs > 0 && len(next) > 1 && len(word) > 1 && joined != stem(word) && !v.stop[word] {
				extra = append(extra, sense{joined, compoundWeight})
			}
		}
		parts := []string{word}
		if !m.literal && !v.known[word] && ix.terms[stem(word)].docs == 0 && v.senses[stem(word)] == nil {
			if fixed, ok := ix.correct(word); ok {
				parts, weight = []string{fixed}, weight*typoWeight
			} else if split := ix.split(word); split != nil {
				parts, weight = split, weight*compoundWeight
			}
		}
		if q.action == unknown && !m.literal && len(q.concepts) < 3 {
			if q.action = v.actions[phrase]; q.action == unknown {
				q.action = v.actions[stem(parts[0])]
			}
		}
		read := v.tokens(parts[0])
		if len(parts) > 1 {
			read = append(read, v.tokens(parts[1])...)
		}
		if len(read) == 0 {
			if extra = append(extra, v.senses[stem(word)]...); len(extra) > 0 {
				q.add(concept{word, weight, extra})
			}
		}
		for _, t := range read {
			q.add(concept{t.term, weight, slices.Concat([]sense{{t.term, 1}}, v.senses[t.term], extra)})
			extra = nil
		}
		tokens = append(tokens, read...)
	}
	q.phrases = pairs(tokens[:min(len(tokens), maxConcepts)])
	q.settle()
	return q
}

func (q *query) add(c concept) {
	if i := slices.IndexFunc(q.concepts, func(other concept) bool { return other.term == c.term }); i >= 0 {
		q.concepts[i].weight = max(q.concepts[i].weight, c.weight)
		return
	}
	q.concepts = append(q.concepts, c)
}

// settle gives each term to the one concept that has the best claim to it, so
// that a word of a document is never counted twice.
func (q *query) settle() {
	best := map[string]float64{}
	for _, c := range q.concepts {
		for _, s := range c.senses {
			best[s.term] = max(best[s.term], c.weight*s.weight)
		}
	}
	for i, c := range q.concepts {
		q.concepts[i].senses = slices.DeleteFunc(c.senses, func(s sense) bool {
			if float64(c.weight*s.weight) != best[s.term] {
				return true
			}
			delete(best, s.term)
			return false
		})
	}
}

// split returns the two indexed words that make up an unknown one.
func (ix *Index) split(word string) []string {
	for i := 3; i <= len(word)-3; i++ {
		if ix.terms[stem(word[:i])].docs > 0 && ix.terms[stem(word[i:])].docs > 0 {
			return []string{word[:i], word[i:]}
		}
	}
	return nil
}

// mentions returns the words of a query. A value, such as a path or a URL,
// counts as the word for its kind, and its own words count for little.
func (v *vocabulary) mentions(text string) []mention {
	var mentions []mention
	quoted := false
	for field := range strings.FieldsSeq(text) {
		quoted = quoted || opensQuote(field)
		kind := v.valueKind(strings.TrimRight(strings.TrimLeft(field, "\"'“‘`("), "\"'”’`).,;:!?"))
		if kind != "" {
			mentions = append(mentions, mention{kind, kindWeight, true})
		}
		for written := range words(field) {
			for _, word := range v.humps(written) {
				if quoted || kind != "" || unicode.IsDigit(rune(word[0])) {
					mentions = append(mentions, mention{word, literalWeight, true})
				} else {
					mentions = append(mentions, mention{word, 1, false})
				}
			}
		}
		quoted = quoted && !closesQuote(field)
	}
	return mentions
}

// valueKind returns the word for the kind of value that s is, if it is one.
func (v *vocabulary) valueKind(s string) string {
	extension := strings.ToLower(strings.TrimPrefix(path.Ext(s), "."))
	switch {
	case len(s) < 2:
		return ""
	case strings.Contains(s, "://") || strings.HasPrefix(s, "www."):
		return "url"
	case s[0] == '#' && unicode.IsDigit(rune(s[1])):
		return "issue"
	case s[0] == '#':
		return "channel"
	case s[0] == '@':
		return "user"
	case strings.Contains(s, "@") && extension != "":
		return "email"
	case slices.Contains([]string{"com", "org", "net", "io", "dev", "ai", "edu", "gov", "co"}, extension):
		return "url"
	case len(extension) > 1 && len(extension) <= 4 && unicode.IsLetter(rune(extension[0])):
		return "file"
	case strings.IndexAny(s, "/~.") == 0 && strings.Contains(s, "/") || strings.HasSuffix(s, "/"):
		return "directory"
	}
	return ""
}
