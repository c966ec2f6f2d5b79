package config

import (
	"fmt"
	"slices"
	"strings"

	"mcpgw/api"
	"mcpgw/config/tree"
)

// snippetName stands for a file's path in the faults of a snippet.
const snippetName = "the JSON"

// withSnippet returns the entry in e.JSON, with our keys. What was typed beside the
// snippet overrides it, which is how a placeholder for a token is filled in.
func (e Entry) withSnippet(typed *tree.Node) (*tree.Node, error) {
	if n := typed.FirstSet("command", "args", "url"); n != nil {
		return nil, api.Errorf(api.ValidationError, "Cannot add server '%s': give its %q in the JSON, not beside it", e.Name, n.Key)
	}
	def, err := findInSnippet(e.JSON, e.Name)
	if err != nil {
		return nil, api.Errorf(api.ValidationError, "Cannot add server '%s': %v", e.Name, err).
			Suggest(`Try: mcpgw servers add NAME --json '{"command": "npx", "args": ["-y", "PACKAGE"]}'`)
	}
	def.name = e.Name
	n, r := def.portable(def.dir), newReader("")
	n.ForgetLines()
	for _, m := range typed.Children {
		if !m.Is(tree.Object) {
			n.Set(m.Key, m)
		}
		for _, pair := range m.Children {
			r.addPair(n, m.Key, pair.Key, pair)
		}
	}
	return n, nil
}

// findInSnippet returns the only server in a snippet, or else the one with that name.
// READMEs show an entry alone, under its name, or in a whole file of some client's.
func findInSnippet(text, name string) (definition, error) {
	if text = strings.TrimSpace(text); strings.HasPrefix(text, `"`) { // "name": {…}, cut out of a file
		text = "{" + text + "\n}"
	}
	root, err := tree.ParseValue(snippetName, []byte(text))
	if err != nil {
		return definition{}, err
	}
	if len(sections(snippetName, root)) == 0 {
		if !root.Is(tree.Object) || !slices.ContainsFunc(root.Children, func(n *tree.Node) bool { return namesServer(root, n) }) {
			root.Key, root = name, &tree.Node{Kind: tree.Object, Children: []*tree.Node{root}}
		}
		root.Key, root = "mcpServers", &tree.Node{Kind: tree.Object, Children: []*tree.Node{root}}
		if slices.ContainsFunc(root.Children[0].Children, hasOpencodeKeys) {
			root.Children[0].Key = "mcp"
		}
	}
	r := newReader(snippetName)
	all := r.definitions(root)
	i := slices.IndexFunc(all, func(def definition) bool { return def.name == name || len(all) == 1 })
	if r.fault == nil && i >= 0 {
		r.keepReferences = true
		r.adapt(all[i]) // the keys that this refuses are not written, so the fault would be lost
	}
	switch {
	case r.fault != nil:
		return definition{}, r.fault
	case i < 0:
		var names []string
		for _, def := range all {
			names = append(names, def.name)
		}
		return definition{}, fmt.Errorf("%s has no server of that name, and not exactly one other: it has %q", snippetName, names)
	}
	return all[i], nil
}

// namesServer reports whether a member of n is a server's entry, and not a part of n's own.
func namesServer(n, member *tree.Node) bool {
	addresses := []string{"command", "url", "serverUrl", "httpUrl", "baseUrl", "transport"}
	return n.FirstSet(addresses...) == nil && member.FirstSet(addresses...) != nil
}

func hasOpencodeKeys(entry *tree.Node) bool { return entry.Member("environment").Is(tree.Object) }
