package config

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"mcpgw/api"
	"mcpgw/config/secret"
	"mcpgw/config/tree"
)

// reader turns nodes into checked values. It keeps its first fault and carries on
// with zero values, so that its callers need no error checks and every secret is
// still collected. A fault names the key and never shows the value.
type reader struct {
	path           string // of the file
	dir            string // where relative paths start
	env            *Environment
	vars           map[string]string // of the calling key
	files          fileDigests
	secrets        *secret.Collector
	foreign        bool   // the file is another client's, so unknown keys are no mistake
	prefix         string // what a fault is about, such as "server 'fs': "
	keepReferences bool   // text is returned as it is written

	uses       Uses
	warnings   []string
	fault      *api.Error
	unresolved bool // the fault is a reference to a variable or a file that is missing here
}

func newReader(path string) *reader {
	return &reader{path: path, dir: baseFolder(path), env: CurrentEnvironment(), files: fileDigests{}, secrets: new(secret.Collector)}
}

func (r *reader) failf(n *tree.Node, format string, args ...any) {
	if r.fault == nil {
		r.fault = api.Errorf(api.ConfigInvalid, "%s%s", r.place(n), fmt.Sprintf(format, args...))
	}
}

// place returns the start of a message about n.
func (r *reader) place(n *tree.Node) string {
	place := r.prefix
	if n.Line > 0 {
		place = fmt.Sprintf("%s: line %d: %s", r.path, n.Line, r.prefix)
	}
	if n.Label() != "" {
		place += strconv.Quote(n.Label()) + ": "
	}
	return place
}

func (r *reader) failToResolve(n *tree.Node, err error) {
	r.unresolved = r.unresolved || r.fault == nil
	r.failf(n, "%v", err)
}

// members returns an object's members, whose keys are names that users choose.
func (r *reader) members(n *tree.Node) []*tree.Node {
	if n.Unset() {
		return nil
	}
	if !n.Is(tree.Object) {
		r.failf(n, "must be an object of names and values")
		return nil
	}
	r.checkDistinct(n.Children, strings.Clone)
	return n.Children
}

// checkDistinct refuses two members whose keys have the same canonical form.
func (r *reader) checkDistinct(members []*tree.Node, canonical func(key string) string) {
	lines := map[string]int{}
	for _, m := range members {
		if line, ok := lines[canonical(m.Key)]; ok {
			r.failf(m, "duplicate key%s", tree.AlsoOn(line))
		}
		lines[canonical(m.Key)] = m.Line
	}
}

// checkKeys checks an object in which other clients have keys too, and returns the
// members that are unknown. It refuses a near miss of a known key, since ignoring
// that would drop a setting.
func (r *reader) checkKeys(n *tree.Node, keys ...string) (unknown []*tree.Node) {
	var known []*tree.Node
	for _, m := range r.members(n) {
		if containsFold(keys, m.Key) {
			known = append(known, m)
		} else if meant := nearMiss(m.Key, keys); meant != "" {
			r.failf(m, "unknown key; did you mean %q?", meant)
		} else {
			unknown = append(unknown, m)
		}
	}
	r.checkDistinct(known, strings.ToLower)
	return unknown
}

// checkOwnKeys checks an object that only mcpgw reads, and so refuses any other key.
func (r *reader) checkOwnKeys(n *tree.Node, keys ...string) {
	for _, m := range r.checkKeys(n, keys...) {
		r.refuseMisplaced(m)
		r.failf(m, "unknown key; the keys here are %s", strings.Join(keys, ", "))
	}
}

func containsFold(words []string, word string) bool {
	return slices.ContainsFunc(words, func(w string) bool { return strings.EqualFold(w, word) })
}

// scalar returns a single value, expanded. YAML's null and ~ keep their text.
func (r *reader) scalar(n *tree.Node) string {
	if n.Is(tree.List) || n.Is(tree.Object) {
		r.failf(n, "%v", errNotSingle)
	}
	if n.Expanded || r.keepReferences {
		return n.Text
	}
	text, err := r.expand(n.Text, maxNesting)
	if err != nil {
		r.failToResolve(n, err)
	}
	return text
}

// text returns a single value, expanded, or "" if n is unset.
func (r *reader) text(n *tree.Node) string {
	if n.Unset() {
		return ""
	}
	return r.scalar(n)
}

func (r *reader) trimmed(n *tree.Node) string { return strings.TrimSpace(r.text(n)) }

// parsed returns what parse makes of a single value, or zero if n is unset.
func parsed[T any](r *reader, n *tree.Node, parse func(string) (T, error)) (value T) {
	if n.Unset() {
		return value
	}
	value, err := parse(r.trimmed(n))
	if err != nil {
		r.failf(n, "%v", err)
	}
	return value
}

func (r *reader) boolean(n *tree.Node) bool { return parsed(r, n, parseBool) }

// elements returns a list's elements, each named after the list.
func (r *reader) elements(n *tree.Node) (elements []*tree.Node) {
	if n.Unset() {
		return nil
	}
	if !n.Is(tree.List) {
		r.failf(n, "must be a list")
		return nil
	}
	for i, child := range n.Children {
		element := *child
		element.UserKey = cmp.Or(child.UserKey, fmt.Sprintf("%s[%d]", n.Label(), i))
		elements = append(elements, &element)
	}
	return elements
}

// textList reads a list, or one text with commas. It is nil only if n is unset.
func (r *reader) textList(n *tree.Node) []string {
	if n.Unset() {
		return nil
	}
	if !n.Is(tree.List) {
		return trimAll(strings.Split(r.text(n), ","))
	}
	texts := []string{}
	for _, element := range r.elements(n) {
		texts = append(texts, r.scalar(element))
	}
	return trimAll(texts)
}

// allowList refuses null, which is what remains when a YAML list is commented
// out, and would otherwise allow everything.
func (r *reader) allowList(n *tree.Node) Globs {
	if n.Is(tree.Null) {
		r.failf(n, "has no value; write [] for none, or leave the key out for all")
	}
	return r.textList(n)
}
