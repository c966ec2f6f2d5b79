package api

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/hbollon/go-edlib"
)

// FoldName lower-cases a name, and drops its dashes, underscores and spaces.
func FoldName(name string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune("-_ \t\u00a0", r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// EditDistance counts the insertions, deletions, substitutions and swaps of
// neighbours that turn a into b. Any count past limit is given as limit+1.
func EditDistance(a, b string, limit int) int {
	if m, n := utf8.RuneCountInString(a), utf8.RuneCountInString(b); max(m-n, n-m) > limit {
		return limit + 1
	}
	return min(edlib.OSADamerauLevenshteinDistance(a, b), limit+1)
}
