package search

import (
	"math/bits"
	"unicode/utf8"

	"mcpgw/api"
)

// A spelling is a word that a typo may be corrected to.
type spelling struct {
	word    string
	letters uint32 // the set of its letters, which rules out most words at once
}

func newSpelling(word string) spelling {
	s := spelling{word: word}
	for _, r := range word {
		s.letters |= 1 << (r % 32)
	}
	return s
}

// correctTypos replaces each word that neither the index nor the vocabulary knows with
// the one it is a typo for, or with the two that it runs together.
func (ix *Index) correctTypos(mentions []mention) []mention {
	var corrected []mention
	for _, m := range mentions {
		if m.literal || ix.knows(m.word) {
			corrected = append(corrected, m)
		} else if word := ix.correct(m.word); word != "" {
			corrected = append(corrected, mention{word: word, weight: typoWeight})
		} else if i := ix.splitPoint(m.word); i > 0 {
			corrected = append(corrected, mention{word: m.word[:i], weight: compoundWeight}, mention{word: m.word[i:], weight: compoundWeight})
		} else {
			corrected = append(corrected, m)
		}
	}
	return corrected
}

// knows reports whether a word needs no correction. Scripts without spaces are never corrected.
func (ix *Index) knows(word string) bool {
	first, _ := utf8.DecodeRuneInString(word)
	term := stem(word)
	return ix.has(term) || ix.vocabulary.known[word] || ix.vocabulary.senses[term] != nil || isUnspaced(first)
}

// correct returns the word that a misspelled one most likely stands for: the
// nearest, and of those the one that most tools use. It may find none.
func (ix *Index) correct(word string) string {
	length := utf8.RuneCountInString(word)
	if length < 3 {
		return ""
	}
	limit := 1
	if length >= 8 {
		limit = 2
	}
	typo := newSpelling(word)
	best, bestCost, bestUses := "", 2*limit+2, 0
	for _, known := range [][]spelling{ix.vocabulary.words, ix.spellings} {
		for _, s := range known {
			changed := bits.OnesCount32(s.letters ^ typo.letters)
			if changed > limit+1 || s.word[0] != word[0] && changed > 0 {
				continue
			}
			// Typos mostly drop, double or swap letters. A letter that the known word
			// lacks costs more, and in a short word it probably makes another word.
			edits, strayLetter := api.EditDistance(word, s.word, limit), min(1, bits.OnesCount32(typo.letters&^s.letters))
			cost := 2*edits + strayLetter
			if edits > limit || cost > bestCost || strayLetter > 0 && length < 4*edits+1 {
				continue
			}
			if uses := ix.terms[stem(s.word)].docs; cost < bestCost || uses > bestUses {
				best, bestCost, bestUses = s.word, cost, uses
			}
		}
	}
	return best
}

// splitPoint returns where a word divides into two indexed ones, or 0.
func (ix *Index) splitPoint(word string) int {
	for i := 3; i <= len(word)-3; i++ {
		if ix.has(stem(word[:i])) && ix.has(stem(word[i:])) {
			return i
		}
	}
	return 0
}
