package config

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mcpgw/api"
	"mcpgw/config/state"
)

// InitOptions says where Init writes: to Path, or else here if Local, or else to
// MCP_CONFIG or the user's own file.
type InitOptions struct {
	Path  string
	Local bool
	Force bool // replace a file that exists
}

// Created reports on Init.
type Created struct {
	Path    string `json:"path"`
	Created bool   `json:"created"`
}

// Init writes a config with no servers, and trusts it.
func Init(home string, opts InitOptions) (Created, error) {
	path := opts.Path
	if opts.Local {
		path = cmp.Or(path, projectFile)
	}
	var err error
	if path = cmp.Or(path, os.Getenv(configVariable)); path == "" {
		path, err = userFile()
	} else {
		path, err = absolute(path)
	}
	if err != nil {
		return Created{}, err
	}
	unlock, err := state.Lock(home)
	if err != nil {
		return Created{}, err
	}
	defer unlock()
	if exists(path) && !opts.Force {
		return Created{}, api.Errorf(api.ValidationError, "%s already exists", path).Suggest("Add --force to replace it")
	}
	if err := save(home, path, syntaxOf(path).blank, true); err != nil {
		return Created{}, err
	}
	return Created{Path: path, Created: true}, nil
}

// Entry is a server to add, as typed on a command line. It is written as it is,
// so a ${VAR} in it stays a reference.
type Entry struct {
	Name        string
	Type        string // inferred if empty
	Description string
	Command     string
	Args        []string
	Env         []string // K=V
	URL         string
	APIKey      string
	Headers     []string // K:V
	Disabled    bool
	JSON        string // a snippet from a README, in place of Type, Command, Args and URL
}

// Edited reports on Add or Remove.
type Edited struct {
	Path    string `json:"path"`
	Name    string `json:"name"`
	Added   bool   `json:"added,omitzero"`
	Removed bool   `json:"removed,omitzero"`
}

// Add writes a new server into the file, which it creates if need be.
func (s Source) Add(home string, e Entry) (Edited, error) {
	cwd, err := s.workingDir()
	if err != nil {
		return Edited{}, err
	}
	entry, err := e.node(cwd, isUserLevel(s.Path))
	if err != nil {
		return Edited{}, err
	}
	err = s.edit(home, func(d *document) error {
		if slices.ContainsFunc(d.definitions(), func(def definition) bool { return def.name == e.Name }) {
			return api.Errorf(api.ServerAlreadyExists, "Server '%s' is already in %s", e.Name, d.path).
				Suggest("Choose another name, or try: mcpgw servers remove " + api.ShellQuote(e.Name))
		}
		return d.add(entry)
	})
	return Edited{Path: s.Path, Name: e.Name, Added: err == nil}, err
}

// workingDir returns the cwd to record, so that a command's relative paths mean
// what they did when it was typed. A project's file moves with the project, so
// within one it is relative.
func (s Source) workingDir() (string, error) {
	dir, err := os.Getwd()
	if err != nil || filepath.Base(s.Path) != projectFile {
		return dir, err
	}
	if below, err := filepath.Rel(filepath.Dir(s.Path), dir); err == nil && filepath.IsLocal(below) {
		return filepath.ToSlash(below), nil
	}
	return dir, nil
}

// node returns the entry as it is to be written, once it is known to load.
func (e Entry) node(cwd string, forUser bool) (*node, error) {
	env, envErr := pairsNode("env", e.Env, "=", strings.Clone)
	headers, headersErr := pairsNode("headers", e.Headers, ":", strings.TrimSpace)
	if err := cmp.Or(envErr, headersErr); err != nil {
		return nil, err
	}
	args := &node{key: "args", kind: list}
	for _, arg := range e.Args {
		args.children = append(args.children, textNode("", arg))
	}
	n := &node{key: e.Name, kind: object, children: slices.DeleteFunc([]*node{
		textNode("type", e.Type), textNode("description", e.Description),
		textNode("command", e.Command), args, env,
		textNode("url", e.URL), textNode("apiKey", e.APIKey), headers,
	}, func(child *node) bool { return child.text == "" && len(child.children) == 0 })}
	typed := n
	if e.JSON != "" {
		var err error
		if n, err = e.withSnippet(typed); err != nil {
			return nil, err
		}
	}
	if forUser {
		spellOutProject(n, cwd) // while the entry has only a cwd that the user gave
	}

	r := newReader("")
	r.env.Project = cmp.Or(r.env.Project, cwd) // it is checked as if it were called from a project
	server, unresolved := r.server(definition{node: n, name: e.Name, dir: cwd})
	if server.Fault != nil && !unresolved {
		return nil, api.Errorf(api.ValidationError, "Cannot add %s", server.Fault.Message).
			Suggest("Try: mcpgw servers add NAME -- COMMAND ARGS, or mcpgw servers add NAME --url URL")
	}
	unused := typed.firstSet("command", "args", "env")
	if server.Type == Stdio && n.firstSet("command") != nil {
		unused = typed.firstSet("url", "apiKey", "headers")
	}
	if unused != nil {
		return nil, api.Errorf(api.ValidationError, "Cannot add server '%s': type %s has no use for %q", e.Name, server.Type, unused.key)
	}
	if server.Fault == nil {
		n.remove("type")
		n.children = slices.Insert(n.children, 0, textNode("type", string(server.Type)))
	}
	n.startPathsAt(cwd) // after the check, which starts them there itself
	if cwd != "." && n.firstSet("command") != nil && n.firstSet("cwd") == nil {
		n.children = append(n.children, textNode("cwd", escapeReferences(cwd)))
	}
	if e.Disabled {
		n.set("enabled", &node{kind: bare, text: "false"})
	}
	return n, nil
}

func pairsNode(key string, pairs []string, separator string, trim func(string) string) (*node, error) {
	n := &node{key: key, kind: object}
	for i, pair := range pairs {
		name, value, ok := strings.Cut(pair, separator)
		if !ok { // what was typed may be a secret
			return nil, api.Errorf(api.ValidationError, "Item %d of %s is not NAME%sVALUE", i+1, key, separator)
		}
		n.children = append(n.children, textNode(trim(name), trim(value)))
	}
	return n, nil
}

// Remove takes a server out of the file. Comments around its entry stay.
func (s Source) Remove(home, name string) (Edited, error) {
	err := s.edit(home, func(d *document) error {
		var similar []string
		for _, def := range d.definitions() {
			if def.name == name {
				return d.rewrite(def.section.node, func(e editor) ([]byte, error) { return e.remove(def.key) })
			}
			if api.EditDistance(api.FoldName(name), api.FoldName(def.name), 2) <= 2 {
				similar = append(similar, def.name)
			}
		}
		return api.Errorf(api.ServerNotFound, "Server '%s' is not in %s", name, d.path).
			Suggest("Try: mcpgw servers list --include-disabled").Near(similar)
	})
	return Edited{Path: s.Path, Name: name, Removed: err == nil}, err
}

// edit changes the file under the lock, starting from a blank one if there is
// none. A file that was not trusted stays so.
func (s Source) edit(home string, change func(*document) error) error {
	unlock, err := state.Lock(home)
	if err != nil {
		return err
	}
	defer unlock()
	data, err := readFile(s.Path)
	trusted := err == nil && state.CheckTrust(home, s.Path, data) == nil
	if !exists(s.Path) {
		data, trusted = syntaxOf(s.Path).blank, true
	} else if err != nil {
		return readError(s.Path, err)
	}
	d, err := parseDocument(s.Path, data)
	if err != nil {
		return err
	}
	before := string(d.text)
	if err := change(&d); err != nil || string(d.text) == before && exists(s.Path) {
		return err
	}
	return save(home, s.Path, d.text, trusted)
}

// save writes through a link and keeps the file's mode. The caller holds the state
// lock. Trust is recorded first, so that no reader sees the new content without it.
func save(home, path string, data []byte, trust bool) error {
	target, mode := path, state.PrivateFile
	info, err := os.Stat(path)
	switch {
	case err == nil && !info.Mode().IsRegular():
		err = errors.New("it is not a regular file")
	case err == nil && info.Mode()&0o200 == 0:
		err = errors.New("it is read-only")
	case err == nil:
		mode = info.Mode().Perm()
		target, err = filepath.EvalSymlinks(path)
	case errors.Is(err, fs.ErrNotExist):
		err = os.MkdirAll(filepath.Dir(path), state.PrivateFolder)
	}
	if err == nil && trust {
		err = state.Trust(home, path, data)
	}
	if err == nil {
		err = state.WriteFileMode(target, data, mode)
	}
	if err != nil {
		return api.Errorf(api.ConfigInvalid, "Cannot write %s: %v", path, err)
	}
	return nil
}

// definitions returns the file's servers. It ignores faults, so that a file with
// one can still be edited.
func (d *document) definitions() []definition { return newReader(d.path).definitions(d.root) }

// add puts entries in the file's first section of servers, or in a new one.
func (d *document) add(entries ...*node) error {
	if len(entries) == 0 {
		return nil
	}
	target, members := d.root, []*node{{key: "servers", kind: object, children: entries}}
	found := sections(d.path, d.root)
	if i := slices.IndexFunc(found, func(s section) bool { return s.project == nil }); i >= 0 {
		if found[i].format.client.ownLayout {
			return api.Errorf(api.ConfigInvalid, "Cannot add to %s: the client that it belongs to writes servers in its own way", d.path).
				Suggest("Add the server in that client, or try: mcpgw servers import " + api.ShellQuote(d.path))
		}
		target, members = found[i].node, entries
	}
	return d.rewrite(target, func(e editor) ([]byte, error) { return e.add(members) })
}

var errNotEditable = errors.New("the servers are not written out in place")

// rewrite edits an object and parses the result, which fails if the edit removed a
// YAML anchor that is in use.
func (d *document) rewrite(n *node, edit func(editor) ([]byte, error)) error {
	refuse := func(cause any) error {
		return api.Errorf(api.ConfigInvalid, "Cannot edit %s: %v", d.path, cause).Suggest("Edit the file by hand")
	}
	if isTOML(d.path) {
		return refuse("mcpgw does not write TOML")
	}
	if n.editor == nil {
		return refuse(errNotEditable)
	}
	text, err := edit(n.editor)
	if err != nil {
		return refuse(err)
	}
	if d.root, err = syntaxOf(d.path).parse(text); err != nil {
		return refuse("other parts of the file depend on that entry")
	}
	d.text = text
	return nil
}
