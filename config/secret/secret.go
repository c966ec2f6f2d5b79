// Package secret decides which values of a config are secrets, and masks them in text.
package secret

import (
	"cmp"
	"encoding/json"
	"iter"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"mcpgw/api"
)

// minSecret is the length below which masking would hide more text than secret.
const minSecret = 4

// Set masks the secret values of a config. A nil Set masks nothing. It
// is never changed, so it is safe to share.
type Set struct {
	forms   []string      // every spelling of every secret, sorted
	starts  [1 << 16]bool // by hashStart, whether a form may start so
	longest int           // of the forms
}

// With returns a mask for the secrets of s and for values.
func (s *Set) With(values ...string) *Set {
	var forms []string
	if s != nil {
		forms = slices.Clone(s.forms)
	}
	for _, value := range values {
		forms = appendForms(forms, value)
		if strings.Contains(value, "\n") {
			for line := range strings.Lines(value) {
				forms = appendForms(forms, line)
			}
		}
	}
	return setOf(forms)
}

// Union returns a mask for the secrets of both sets.
func (s *Set) Union(other *Set) *Set {
	if s == nil || other == nil || s == other {
		return cmp.Or(s, other)
	}
	return setOf(slices.Concat(s.forms, other.forms))
}

func setOf(forms []string) *Set {
	slices.Sort(forms)
	next := &Set{forms: slices.Compact(forms)}
	for _, form := range next.forms {
		next.starts[hashStart(form)] = true
		next.longest = max(next.longest, len(form))
	}
	return next
}

// appendForms adds value as it is, and as JSON encoders, Go's %q and URLs spell it.
func appendForms(forms []string, value string) []string {
	if value = strings.TrimSpace(value); len(value) < minSecret {
		return forms
	}
	// Both replace invalid UTF-8, and still return the text.
	minimal, _ := jsontext.AppendQuote(nil, value)
	htmlSafe, _ := json.Marshal(value)
	for _, q := range []string{string(minimal), string(htmlSafe), strconv.Quote(value), strconv.QuoteToASCII(value)} {
		forms = append(forms, q[1:len(q)-1])
	}
	query := url.QueryEscape(value)
	return append(forms, value, strings.ReplaceAll(value, "/", `\/`),
		query, strings.ReplaceAll(query, "+", "%20"), url.PathEscape(value), url.User(value).String())
}

// In reports whether data holds a secret.
func (s *Set) In(data []byte) bool {
	for range s.find(string(data)) {
		return true
	}
	return false
}

// Mask returns text with *** in place of each secret. Secrets that overlap are
// masked as one, so that no part of either shows.
func (s *Set) Mask(text string) string { return s.MaskStart(text, len(text)) }

// MaskStart is Mask for the first n bytes of text. It also masks a secret that
// only starts there, so give it [Set.Longest] bytes more than n, or all that there are.
func (s *Set) MaskStart(text string, n int) string {
	var out strings.Builder
	done := 0 // where the latest secret ends
	for start, end := range s.find(text) {
		if start >= n {
			break
		}
		if start > done || done == 0 {
			out.WriteString(text[done:start])
			out.WriteString(api.Masked)
		}
		done = max(done, end)
	}
	if done == 0 {
		return text[:n]
	}
	return out.String() + text[min(done, n):n]
}

// Longest returns the length of the longest spelling of a secret.
func (s *Set) Longest() int {
	if s == nil {
		return 0
	}
	return s.longest
}

// find yields the start and end of the longest secret at each place in text. It
// makes one pass, however many secrets there are.
func (s *Set) find(text string) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		if s == nil || len(s.forms) == 0 {
			return
		}
		for i := 0; i+minSecret <= len(text); i++ {
			if !s.starts[hashStart(text[i:])] {
				continue
			}
			if size := s.longestPrefix(text[i:]); size > 0 && !yield(i, i+size) {
				return
			}
		}
	}
}

// hashStart hashes the first minSecret bytes of text.
func hashStart(text string) uint16 {
	start := uint32(text[3])<<24 | uint32(text[2])<<16 | uint32(text[1])<<8 | uint32(text[0])
	return uint16(start * 0x9e3779b1 >> 16)
}

// longestPrefix returns the length of the longest form that text starts with, or 0.
func (s *Set) longestPrefix(text string) int {
	for len(text) >= minSecret {
		i, found := slices.BinarySearch(s.forms, text)
		if found {
			return len(text)
		}
		if i == 0 {
			break
		}
		// Any form that starts text also starts the form that sorts just before text.
		before, shared := s.forms[i-1], 0
		for shared < len(before) && before[shared] == text[shared] {
			shared++
		}
		text = text[:shared]
	}
	return 0
}
