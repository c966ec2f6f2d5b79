package config

import (
	"slices"
	"strings"
	"unicode"
)

// What a name or a value looks like, for the collector to judge it by.

// nameParts splits a name into lower-case words, at marks and at humps.
func nameParts(name string) []string {
	var spaced strings.Builder
	for i, c := range name {
		if unicode.IsUpper(c) && i > 0 && unicode.IsLower(rune(name[i-1])) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(c))
	}
	return parts(spaced.String())
}

func parts(word string) []string {
	return strings.FieldsFunc(word, func(c rune) bool { return !unicode.IsLetter(c) && !isDigit(c) })
}

// namesSecret reports names such as API_KEY, --token and PGPASSWORD, but not
// TOKEN_FILE or MAX_TOKENS.
func namesSecret(name string) bool {
	return name != "PWD" && !namesHarmless(name) && slices.ContainsFunc(nameParts(name), func(part string) bool {
		return slices.Contains([]string{"auth", "authorization", "cookie", "credential", "credentials", "pass", "pat", "pin", "pwd", "sig", "signature"}, part) ||
			slices.ContainsFunc([]string{"key", "token", "secret", "password", "passwd", "passphrase"}, func(end string) bool { return strings.HasSuffix(part, end) })
	})
}

// namesHarmless reports names whose last word says that the value is a setting.
// -e and --env name a variable to pass on, and -m a module to run.
func namesHarmless(name string) bool {
	words := nameParts(name)
	return name == "-e" || name == "--env" || name == "-m" || len(words) > 0 && slices.Contains([]string{
		"accept", "agent", "backend", "browser", "bytes", "database", "dir", "engine", "env", "environment", "features",
		"file", "format", "host", "hostname", "language", "level", "limit", "method", "mode", "model", "name", "namespace",
		"path", "provider", "region", "schema", "services", "size", "tools", "toolsets", "transport", "type", "user",
		"username", "version",
	}, words[len(words)-1])
}

// isSetting reports whether a whole value is short, a quantity, a common choice, a
// path, a URL (which is judged by its parts), or the name of a file, host, media
// type or package.
func isSetting(name, value string) bool {
	lower := strings.ToLower(value)
	words := parts(lower)
	switch {
	case len(value) < 8 || len(words) == 0 || strings.Contains(value, "://"):
		return true
	case isRooted(value): // as base64 may be
		return !strings.Contains(value, "+") && !strings.HasSuffix(value, "=")
	case !strings.ContainsFunc(value, unicode.IsLetter):
		return len(words) > 1 || len(value) < 10
	case strings.Contains(value, ".") && len(words[len(words)-1]) <= 4:
		return true
	case strings.ContainsAny(value, `/\`):
		return len(nameParts(value)) <= len(words)+2 // base64 has many humps
	}
	return isPackage(lower) && (name == "" || isFlag(name)) || slices.Contains([]string{
		"chromium", "development", "disabled", "headless", "internal", "localhost", "postgres", "production", "readonly", "standard",
	}, words[len(words)-1])
}

func isPackage(lower string) bool {
	return strings.HasSuffix(lower, "@latest") || slices.Contains(parts(lower), "mcp") || slices.Contains(parts(lower), "server")
}

// ordinary reports whether a word is short, a number, one plain word, a path, or
// the name of a file, host, media type or package.
func ordinary(word string) bool {
	if len(word) < 8 || isRooted(word) {
		return true
	}
	if hasRandomPart(word) {
		return false
	}
	lower := strings.ToLower(word)
	parts := parts(lower)
	oneWord := len(parts) == 1 && len(parts[0]) <= 12 && (word[1:] == lower[1:] || word == strings.ToUpper(word))
	return oneWord || !strings.ContainsFunc(word, unicode.IsLetter) || strings.ContainsAny(word, `/\.`) || isPackage(lower)
}

// isOpaque reports a word that is no one's name, even where a name is expected.
func isOpaque(word string) bool {
	return hasRandomPart(word) || len(word) >= 15 && slices.Equal(parts(word), []string{word})
}

// hasRandomPart reports a run of letters and digits that no one would choose as a
// word: 8 or more that mix the two, or 24 of either.
func hasRandomPart(word string) bool {
	return slices.ContainsFunc(parts(word), func(part string) bool {
		core := strings.TrimRightFunc(part, isDigit) // "context7" and "postgres16" are words
		mixed := strings.ContainsFunc(core, isDigit) || core != "" && len(part)-len(core) > 2
		return len(part) >= 24 || len(part) >= 8 && mixed
	})
}

func isRooted(word string) bool {
	if len(word) > 2 && isLetter(rune(word[0])) && word[1] == ':' {
		word = word[2:]
	}
	return strings.IndexAny(strings.TrimLeft(word, ".~"), `/\`) == 0
}
