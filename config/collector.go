package config

import (
	"encoding/base64"
	"net/url"
	"slices"
	"strings"
	"unicode"
)

// collector decides which of a config's values are secrets. A value is one if its
// place or its name says so. Any other value is taken word by word, and a word is
// one unless it is plainly something else (see ordinary), since masking too much
// costs a little legibility and masking too little costs a credential.
type collector struct {
	values []string
}

func (c *collector) mask() *Secrets { return new(Secrets).With(c.values...) }

// secret takes a value whose place says that it is a secret.
func (c *collector) secret(value string) {
	if isSwitch(value) {
		return
	}
	// A server may echo only a part, such as the second word of "Token abc".
	c.values = append(c.values, value)
	if words := strings.Fields(value); len(words) == 2 {
		c.values = append(c.values, words[1])
	}
	c.words("", split(value), false)
}

func isSwitch(value string) bool {
	return containsFold([]string{"true", "false", "none", "null"}, value)
}

// named takes a variable, a header or the like.
func (c *collector) named(name, value string) {
	if namesSecret(name) {
		c.secret(value)
	} else {
		c.words(name, split(value), false)
	}
}

func (c *collector) commandLine(argv []string) {
	var words []string
	for i, arg := range argv {
		// A secret with spaces in it is also masked whole.
		if name, value, ok := strings.Cut(arg, "="); ok && !strings.Contains(name, " ") && namesSecret(name) {
			c.secret(value)
		} else if i > 0 && isFlag(argv[i-1]) && !strings.Contains(argv[i-1], "=") && namesSecret(argv[i-1]) && !isFlag(arg) {
			c.secret(arg)
		}
		if isRooted(arg) && !strings.Contains(arg, " -") {
			words = append(words, arg)
		} else {
			words = append(words, split(arg)...)
		}
	}
	c.words("", words, true)
}

// split cuts a command line, a connection string or a piece of JSON into words.
func split(value string) (words []string) {
	unquoteName := strings.NewReplacer(`":`, ": ", `="`, "= ", `='`, "= ")
	for field := range strings.FieldsSeq(value) {
		if field = strings.Trim(field, `"'`); strings.Contains(field, "://") && !strings.Contains(field, `"`) {
			words = append(words, field)
			continue
		}
		field = unquoteName.Replace(field)
		words = append(words, strings.FieldsFunc(field, func(c rune) bool { return strings.ContainsRune(` ,;"'{}[]`, c) })...)
	}
	return words
}

// words judges each word under the name that precedes it: a flag, NAME=, Name: or
// Bearer, or else the name of the whole. If program is set, the next operand names
// what is run.
func (c *collector) words(whole string, words []string, program bool) {
	name := whole
	for _, word := range words {
		if key, value, ok := cutPair(word); ok {
			if name, word = key, value; word == "" {
				continue
			}
		} else if isFlag(word) {
			name = word
			continue
		}
		switch lower := strings.ToLower(word); {
		case lower == "bearer" || lower == "basic":
			name = "token"
			continue
		case strings.Contains(word, "://"):
			c.url(word)
		case program && !namesSecret(name) && !hasRandomPart(word):
		case isSecret(name, word):
			c.values = append(c.values, word)
		}
		program = slices.Contains([]string{"npx", "uvx", "bunx", "pnpx", "dlx", "run"}, strings.TrimSuffix(word[strings.LastIndexAny(word, `/\`)+1:], ".cmd"))
		name = whole
	}
}

// url takes the user info, and judges the path segments and the query values. It
// does not use net/url, since a URL that will not parse has secrets too.
func (c *collector) url(text string) {
	_, rest, _ := strings.Cut(text, "://")
	userinfo := ""
	if head, _, _ := strings.Cut(rest, "?"); strings.Contains(head, "@") {
		at, authority := strings.LastIndex(head, "@"), strings.Split(head, "/")[0]
		if strings.Contains(authority, "@") {
			at = strings.LastIndex(authority, "@")
		} else if _, port, _ := strings.Cut(authority, ":"); !strings.ContainsFunc(port, unicode.IsLetter) {
			at = -1 // the @ is in the path
		}
		userinfo, rest = rest[:max(0, at)], rest[at+1:]
	}
	for _, info := range spellings(userinfo, url.PathUnescape) {
		user, password, _ := strings.Cut(info, ":")
		c.values = append(c.values, info, password, base64.StdEncoding.EncodeToString([]byte(info)))
		c.words("", []string{user}, false)
	}
	for i, part := range strings.FieldsFunc("host"+rest, func(c rune) bool { return strings.ContainsRune("/?&#;", c) }) {
		name, value, ok := strings.Cut(part, "=")
		if !ok || strings.Trim(value, "=") == "" {
			name, value = "", part
		}
		for _, value := range spellings(value, url.QueryUnescape) {
			if i > 0 && isSecret(name, value) {
				c.values = append(c.values, value)
			}
		}
	}
}

func isSecret(name, word string) bool {
	if namesSecret(name) {
		return !isSwitch(word)
	}
	return !ordinary(word) && (!namesHarmless(name) || hasRandomPart(word))
}

func spellings(text string, unescape func(string) (string, error)) []string {
	plain, _ := unescape(text)
	return slices.DeleteFunc([]string{text, plain}, isEmpty)
}

func isFlag(word string) bool {
	return strings.HasPrefix(word, "-") && !hasRandomPart(strings.Split(word, "=")[0])
}

// cutPair splits NAME=value, --flag=value and Name:value, but not a URL, a path,
// padded base64 or a token with a colon in it.
func cutPair(word string) (name, value string, ok bool) {
	i := strings.IndexAny(word, "=:")
	if i < 1 || isRooted(word) {
		return "", "", false
	}
	name, value = word[:i], word[i+1:]
	ok = isVariable(squash(strings.ReplaceAll(name, ".", ""))) && !hasRandomPart(name) &&
		!strings.HasPrefix(word[i:], "://") && value != "=" && (value != "" || word[i] == ':' || namesSecret(name))
	return name, value, ok
}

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
		"accept", "agent", "dir", "file", "host", "level", "method", "mode", "model", "name", "path", "region",
		"tools", "toolsets", "transport", "type", "user", "username", "version",
	}, words[len(words)-1])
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
	return oneWord || !strings.ContainsFunc(word, unicode.IsLetter) || strings.ContainsAny(word, `/\.`) ||
		strings.HasSuffix(lower, "@latest") || slices.Contains(parts, "mcp") || slices.Contains(parts, "server")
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
