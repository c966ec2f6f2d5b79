package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"mcpgw/config/tree"
)

const (
	envPrefix  = "env:"
	keyPrefix  = "key:"
	filePrefix = "file:"
	maxNesting = 8 // of ${A:-${B:-…}}
)

// expand replaces the references in text, which may nest that deep. What a reference
// yields is never expanded again. An error names a variable or a file, and never shows a value.
func (r *reader) expand(text string, nesting int) (string, error) {
	if nesting < 0 {
		return "", fmt.Errorf("references are nested more than %d deep", maxNesting)
	}
	home, text, err := cutTilde(text)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	out.WriteString(home)
	for {
		before, after, found := strings.Cut(text, "${")
		out.WriteString(before)
		if !found {
			return out.String(), nil
		}
		if strings.HasSuffix(before, "$") { // $${ is a literal ${
			out.WriteByte('{')
			text = after
			continue
		}
		end := closingBrace(after)
		if end < 0 {
			return "", errors.New("a ${ has no closing }; write $${ for a literal ${")
		}
		value, err := r.reference(after[:end], nesting-1)
		if err != nil {
			return "", err
		}
		out.WriteString(value)
		text = after[end+1:]
	}
}

// reference returns the value of what stands between ${ and }.
func (r *reader) reference(ref string, nesting int) (string, error) {
	switch ref {
	case "workspaceFolder", "workspaceRoot":
		return r.dir, nil
	case "workspaceFolderBasename":
		return filepath.Base(r.dir), nil
	case "project":
		return r.project()
	case "projectBasename":
		project, err := r.project()
		return filepath.Base(project), err
	case "userHome":
		return os.UserHomeDir()
	case "pathSeparator", "/":
		return string(filepath.Separator), nil
	}
	if path, ok := strings.CutPrefix(ref, filePrefix); ok {
		path, err := r.expand(path, nesting)
		if err != nil {
			return "", err
		}
		text, err := r.readText(path)
		text = strings.TrimRight(text, "\r\n")
		r.secrets.Add(text)
		return text, err
	}
	if id, ok := strings.CutPrefix(ref, "input:"); ok {
		return "", fmt.Errorf("${input:%s} is a prompt that only VS Code can show; use ${VAR} or ${file:PATH}", id)
	}
	name, fallback, hasFallback := strings.Cut(ref, ":-")
	name, ofKey := strings.CutPrefix(name, keyPrefix)
	if name = strings.TrimPrefix(name, envPrefix); !isVariable(name) {
		return "", errors.New("a ${…} is not ${VAR}, ${VAR:-default}, ${env:VAR}, ${key:NAME} or ${file:PATH}; write $${ for a literal ${")
	}
	lookUp := r.variable
	if ofKey {
		lookUp = r.keyVariable
	}
	value, err := lookUp(name)
	if hasFallback && value == "" {
		return r.expand(fallback, nesting)
	}
	return value, err
}

func (r *reader) variable(name string) (string, error) {
	r.uses.Variables = true
	value, set := r.env.lookUp(name)
	if !set {
		return "", fmt.Errorf("the variable %s is not set", name)
	}
	r.secrets.Inspect(name, value)
	return value, nil
}

func (r *reader) keyVariable(name string) (string, error) {
	r.uses.Key = true
	value := r.vars[name]
	if value == "" {
		return "", fmt.Errorf(`the calling key has no value for %s in its "vars"`, name)
	}
	r.secrets.Add(value)
	return value, nil
}

func (r *reader) project() (string, error) {
	if r.uses.Project = new(r.env.Project); r.env.Project == "" {
		return "", errNoProject
	}
	return r.env.Project, nil
}

func (r *reader) readText(path string) (string, error) {
	path = resolvePath(r.dir, path)
	data, err := r.files.read(path)
	if err != nil {
		return "", err
	}
	if data, err = tree.UTF8(data); err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return string(data), nil
}

// cutTilde splits text into the home folder, if text starts with ~ as a path
// does, and the rest.
func cutTilde(text string) (home, rest string, err error) {
	rest, ok := strings.CutPrefix(text, "~")
	if !ok || rest != "" && !os.IsPathSeparator(rest[0]) {
		return "", text, nil
	}
	home, err = os.UserHomeDir()
	return home, rest, err
}

func closingBrace(text string) int {
	depth := 0
	for i, c := range text {
		switch {
		case c == '{':
			depth++
		case c == '}' && depth == 0:
			return i
		case c == '}':
			depth--
		}
	}
	return -1
}

// isVariable allows brackets for Windows' ProgramFiles(x86).
func isVariable(name string) bool { return isWord(name, "_()") && !unicode.IsDigit(rune(name[0])) }

// isWord reports whether text is not empty, and has only ASCII letters, digits and these marks.
func isWord(text, marks string) bool {
	return text != "" && strings.Trim(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"+marks) == ""
}

// escapeReferences returns text that expands to the given text.
func escapeReferences(text string) string { return strings.ReplaceAll(text, "${", "$${") }
