package search

import (
	"math/bits"
	"unicode/utf8"
)

// A spelling is a word that a typo may be corrected to.
type spelling struct {
	word    string
	letters uint32 // the set of its letters, which rules out most words at once
}

func spell(word string) spelling {
	s := spelling{word: word}
	for _, r := range word {
		s.letters |= 1 << (r % 32)
	}
	return s
}

// correct returns the word that a misspelled one most likely stands for: the
// nearest, and of those the one that most tools use.
func (ix *Index) correct(word string) (string, bool) {
	letters := []rune(word)
	if first, _ := utf8.DecodeRuneInString(word); len(letters) < 3 || unspaced(first) {
		return "", false
	}
	limit := 1
	if len(letters) >= 8 {
		limit = 2
	}
	typo := spell(word)
	best, bestCost, bestUses := "", 2*limit+2, 0
	for _, known := range [][]spelling{ix.vocabulary.words, ix.spellings} {
		for _, s := range known {
			changed := bits.OnesCount32(s.letters ^ typo.letters)
			if changed > limit+1 || s.word[0] != word[0] && changed > 0 {
				continue
			}
			edits := distance(letters, []rune(s.word), limit)
			// Slips mostly drop, double or swap letters. Another letter in a short word makes another word.
			cost := 2 * edits
			if changed > 0 && len(s.word) <= len(word) {
				cost++
			}
			if edits > limit || cost > bestCost || cost%2 == 1 && len(letters) < 4*edits+2 {
				continue
			}
			if uses := ix.terms[stem(s.word)].docs; cost < bestCost || uses > bestUses {
				best, bestCost, bestUses = s.word, cost, uses
			}
		}
	}
	return best, best != ""
}
