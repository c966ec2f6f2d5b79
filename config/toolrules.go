package config

import (
	"slices"
	"strings"

	"mcpgw/config/tree"
)

// toolRules turns a client's rules about tools, in which a later one overrides an
// earlier one, into the two lists of an entry.
type toolRules struct {
	translation
	allowed Globs // nil allows all
	denied  Globs
	source  *tree.Node // the latest rule that applied
}

// allow applies a rule that allows the tools that match any of the globs.
func (rules *toolRules) allow(source *tree.Node, globs ...string) {
	for _, glob := range globs {
		rules.source = source
		rules.denied = slices.DeleteFunc(rules.denied, func(denied string) bool { return covers(glob, denied) })
		switch {
		case glob == "*":
			rules.allowed = nil
		case rules.denied.Match(glob):
			rules.failf(source, `cannot be honoured: it is an exception to a wider denial; list the tools in "allowedTools"`)
		case rules.allowed != nil:
			rules.allowed = append(rules.allowed, glob)
		}
	}
}

// covers reports whether the wide glob matches every name that the narrow one does.
// It may wrongly report false, but never true.
func covers(wide, narrow string) bool {
	return match(strings.ReplaceAll(wide, "?", "\x00"), strings.ReplaceAll(narrow, "?", "\x00")) ||
		!strings.Contains(narrow, "*") && match(wide, narrow)
}

// deny applies a rule that takes away the tools that match any of the globs.
func (rules *toolRules) deny(source *tree.Node, globs ...string) {
	for _, glob := range globs {
		rules.source = source
		if glob == "*" {
			rules.allowed, rules.denied = Globs{}, nil
		} else {
			rules.denied = append(rules.denied, glob)
		}
	}
}

func (rules *toolRules) set(source *tree.Node, allow bool, globs ...string) {
	if allow {
		rules.allow(source, globs...)
	} else {
		rules.deny(source, globs...)
	}
}

// setConditional applies a rule that holds only for some calls. The exceptions that it would
// allow stay denied, and a denial fails the server.
func (rules *toolRules) setConditional(source *tree.Node, allow bool, globs ...string) {
	if !allow && len(globs) > 0 {
		rules.failf(source, "cannot be honoured: mcpgw allows or denies a tool for all calls alike")
	}
}

// write adds the result to the entry's own restrictions.
func (rules *toolRules) write() {
	if rules.allowed != nil {
		rewriteIncludeTools(rules.reader, rules.entry, rules.source.WithSources(rules.allowed))
	}
	rules.disableTools(rules.entry, rules.source, rules.denied)
}

// disableTools adds to an entry's "disabledTools".
func (r *reader) disableTools(entry, source *tree.Node, globs []string) {
	if len(globs) > 0 {
		entry.Set("disabledTools", source.WithSources(append(r.names(entry.Member("disabledTools")), globs...)))
	}
}

// names is textList for a list that is to be joined to another before it is expanded.
// It refuses a single reference, whose commas would no longer separate the names.
func (r *reader) names(n *tree.Node) []string {
	if n.Is(tree.Quoted) && strings.Contains(n.Text, "${") {
		r.failf(n, "must be a list")
	}
	return r.textList(n)
}

// rewriteCopilotTools reads an allow list in which * stands for all.
func rewriteCopilotTools(r *reader, entry, value *tree.Node) {
	if value.Is(tree.Object) && len(value.Children) == 0 || slices.Contains(r.allowList(value), "*") {
		return
	}
	rewriteIncludeTools(r, entry, value)
}

// globsAfter takes a glob over names such as SERVER_TOOL, and the part of those names
// that comes before TOOL. It returns the globs that match the same tools.
func globsAfter(glob, prefix string) (globs []string) {
	for i := range len(glob) {
		// A star at i may match both the end of the prefix and the start of the tool.
		if glob[i] == '*' && match(glob[:i+1], prefix) || match(glob[:i], prefix) {
			globs = append(globs, glob[i:])
		}
	}
	if slices.Contains(globs, "*") {
		return []string{"*"}
	}
	return globs
}

// safeName replaces what models do not take in a tool's name, as clients do.
func safeName(name string) string {
	return strings.Map(func(c rune) rune {
		if isWord(string(c), "_-") {
			return c
		}
		return '_'
	}, name)
}
