package search

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"mcpgw/api"
)

const (
	maxSimilar  = 5
	maxCompared = 64 // letters of a name that are compared
)

// Similar returns up to five candidates that name may be a typo for, nearest
// first. Case and separators are free, and swapping two letters is one edit.
// A candidate that contains the name, or is most of it, comes after those.
func Similar(name string, candidates []string) []string {
	type miss struct {
		name string
		cost int
	}
	want := lettersOf(name)
	limit := min(max(1, utf8.RuneCountInString(want)/3), 4)
	var misses []miss
	for _, candidate := range candidates {
		have := lettersOf(candidate)
		if have == "" || want == "" {
			continue
		}
		if cost := api.EditDistance(want, have, limit); cost <= limit {
			misses = append(misses, miss{candidate, cost})
		} else if len(want) >= 3 && strings.Contains(have, want) || 2*len(have) >= len(want) && strings.Contains(want, have) {
			misses = append(misses, miss{candidate, limit + max(len(have)-len(want), len(want)-len(have))})
		}
	}
	slices.SortStableFunc(misses, func(a, b miss) int { return cmp.Compare(a.cost, b.cost) })
	var names []string
	for _, m := range misses {
		if len(names) < maxSimilar && !slices.Contains(names, m.name) {
			names = append(names, m.name)
		}
	}
	return names
}

// lettersOf returns the letters and digits of a name in lower case, up to maxCompared of them.
func lettersOf(name string) string {
	letters := make([]rune, 0, maxCompared)
	for _, r := range name[:min(len(name), maxText)] {
		if isWordRune(r) && len(letters) < maxCompared {
			letters = append(letters, unicode.ToLower(r))
		}
	}
	return string(letters)
}
