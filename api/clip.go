package api

import "strings"

// Masked stands in the place of a secret.
const Masked = "***"

// Head returns at most the first limit bytes of text, less any that are not valid UTF-8.
func Head[T ~string | ~[]byte](text T, limit int) string {
	return strings.ToValidUTF8(string(text[:min(len(text), limit)]), "")
}
