package config

import "strings"

// squash drops what differs between the spellings of one name.
func squash(name string) string {
	return strings.Map(func(c rune) rune {
		if strings.ContainsRune("-_ \t\u00a0", c) {
			return -1
		}
		return c
	}, strings.ToLower(name))
}

// isSetAside reports a key such as "_env" or "//args", which is not meant to be read.
func isSetAside(key string) bool { return strings.IndexAny(key, "_/#$") == 0 }

// nearMiss returns the name that key was probably meant to be, or "".
func nearMiss(key string, names []string) string {
	if isSetAside(key) {
		return ""
	}
	key = squash(key)
	for edits := range 3 {
		for _, name := range names {
			if (edits < 2 || len(name) >= 9) && within(key, squash(name), edits) {
				return name
			}
		}
	}
	return ""
}

// within reports whether so many insertions, deletions, changes or swaps of
// neighbours turn a into b.
func within(a, b string, edits int) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	if a == "" || b == "" || edits == 0 {
		return len(a)+len(b) <= edits
	}
	edits--
	swapped := len(a) > 1 && len(b) > 1 && a[0] == b[1] && a[1] == b[0]
	return swapped && within(a[2:], b[2:], edits) ||
		within(a[1:], b[1:], edits) || within(a[1:], b, edits) || within(a, b[1:], edits)
}
