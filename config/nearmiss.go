package config

import (
	"strings"

	"mcpgw/api"
)

// isCommentKey reports a key such as "_env" or "//args", which is not meant to be read.
func isCommentKey(key string) bool { return strings.IndexAny(key, "_/#$") == 0 }

// nearMiss returns the name that key was probably meant to be, or "".
func nearMiss(key string, names []string) (meant string) {
	if isCommentKey(key) {
		return ""
	}
	key, fewest := api.FoldName(key), 3
	for _, name := range names {
		if edits := api.EditDistance(key, api.FoldName(name), 2); edits < fewest && (edits < 2 || len(name) >= 9) {
			meant, fewest = name, edits
		}
	}
	return meant
}
