package config

import (
	"slices"
	"unicode/utf8"
)

// Globs is a list of name patterns. In a pattern, * stands for any run of
// characters and ? for any one, "/" and "." included. All else is literal.
type Globs []string

// Match reports whether any pattern matches name. Nil matches nothing.
func (g Globs) Match(name string) bool {
	return slices.ContainsFunc(g, func(pattern string) bool { return match(pattern, name) })
}

// Allows is Match for an allow list: nil allows all, and an empty list none.
func (g Globs) Allows(name string) bool { return g == nil || g.Match(name) }

// match only ever backs up to the latest star, so no pattern is exponential.
func match(pattern, name string) bool {
	p, n := 0, 0
	afterStar, starEnd := -1, 0
	for n < len(name) {
		switch more := p < len(pattern); {
		case more && pattern[p] == '*':
			p++
			afterStar, starEnd = p, n
		case more && pattern[p] == '?':
			_, size := utf8.DecodeRuneInString(name[n:])
			p, n = p+1, n+size
		case more && pattern[p] == name[n]:
			p, n = p+1, n+1
		case afterStar >= 0:
			_, size := utf8.DecodeRuneInString(name[starEnd:])
			starEnd += size
			p, n = afterStar, starEnd
		default:
			return false
		}
	}
	for p < len(pattern) && pattern[p] == '*' {
		p++
	}
	return p == len(pattern)
}
