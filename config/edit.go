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
	"mcpgw/config/tree"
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
	if err := save(home, path, tree.Blank(path), true); err != nil {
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
	err = s.edit(home, func(d *tree.Document) error {
		if slices.ContainsFunc(definitionsIn(d), func(def definition) bool { return def.name == e.Name }) {
			return api.Errorf(api.ServerAlreadyExists, "Server '%s' is already in %s", e.Name, d.Path).
				Suggest("Choose another name, or try: mcpgw servers remove " + api.ShellQuote(e.Name))
		}
		return addEntries(d, entry)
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
func (e Entry) node(cwd string, forUser bool) (*tree.Node, error) {
	env, envErr := pairsNode("env", e.Env, "=", strings.Clone)
	headers, headersErr := pairsNode("headers", e.Headers, ":", strings.TrimSpace)
	if err := cmp.Or(envErr, headersErr); err != nil {
		return nil, err
	}
	args := &tree.Node{Key: "args", Kind: tree.List}
	for _, arg := range e.Args {
		args.Children = append(args.Children, tree.NewText("", arg))
	}
	n := &tree.Node{Key: e.Name, Kind: tree.Object, Children: slices.DeleteFunc([]*tree.Node{
		tree.NewText("type", e.Type), tree.NewText("description", e.Description),
		tree.NewText("command", e.Command), args, env,
		tree.NewText("url", e.URL), tree.NewText("apiKey", e.APIKey), headers,
	}, func(child *tree.Node) bool { return child.Text == "" && len(child.Children) == 0 })}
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
	server, unresolved := r.server(definition{Node: n, name: e.Name, dir: cwd})
	if server.Fault != nil && !unresolved {
		return nil, api.Errorf(api.ValidationError, "Cannot add %s", server.Fault.Message).
			Suggest("Try: mcpgw servers add NAME -- COMMAND ARGS, or mcpgw servers add NAME --url URL")
	}
	unused := typed.FirstSet("command", "args", "env")
	if server.Type == Stdio && n.FirstSet("command") != nil {
		unused = typed.FirstSet("url", "apiKey", "headers")
	}
	if unused != nil {
		return nil, api.Errorf(api.ValidationError, "Cannot add server '%s': type %s has no use for %q", e.Name, server.Type, unused.Key)
	}
	if server.Fault == nil {
		n.Remove("type")
		n.Children = slices.Insert(n.Children, 0, tree.NewText("type", string(server.Type)))
	}
	startPathsAt(n, cwd) // after the check, which starts them there itself
	if cwd != "." && n.FirstSet("command") != nil && n.FirstSet("cwd") == nil {
		n.Children = append(n.Children, tree.NewText("cwd", escapeReferences(cwd)))
	}
	if e.Disabled {
		n.Set("enabled", &tree.Node{Kind: tree.Bare, Text: "false"})
	}
	return n, nil
}

func pairsNode(key string, pairs []string, separator string, trim func(string) string) (*tree.Node, error) {
	n := &tree.Node{Key: key, Kind: tree.Object}
	for i, pair := range pairs {
		name, value, ok := strings.Cut(pair, separator)
		if !ok { // what was typed may be a secret
			return nil, api.Errorf(api.ValidationError, "Item %d of %s is not NAME%sVALUE", i+1, key, separator)
		}
		n.Children = append(n.Children, tree.NewText(trim(name), trim(value)))
	}
	return n, nil
}

// Remove takes a server out of the file. Comments around its entry stay.
func (s Source) Remove(home, name string) (Edited, error) {
	err := s.edit(home, func(d *tree.Document) error {
		var similar []string
		for _, def := range definitionsIn(d) {
			if def.name == name {
				return d.Remove(def.section.Node, def.Key)
			}
			if api.EditDistance(api.FoldName(name), api.FoldName(def.name), 2) <= 2 {
				similar = append(similar, def.name)
			}
		}
		return api.Errorf(api.ServerNotFound, "Server '%s' is not in %s", name, d.Path).
			Suggest("Try: mcpgw servers list --include-disabled").Near(similar)
	})
	return Edited{Path: s.Path, Name: name, Removed: err == nil}, err
}

// edit changes the file under the lock, starting from a blank one if there is
// none. A file that was not trusted stays so.
func (s Source) edit(home string, change func(*tree.Document) error) error {
	unlock, err := state.Lock(home)
	if err != nil {
		return err
	}
	defer unlock()
	data, err := readFile(s.Path)
	trusted := err == nil && state.CheckTrust(home, s.Path, data) == nil
	if !exists(s.Path) {
		data, trusted = tree.Blank(s.Path), true
	} else if err != nil {
		return readError(s.Path, err)
	}
	d, err := tree.Parse(s.Path, data)
	if err != nil {
		return err
	}
	before := string(d.Text)
	if err := change(&d); err != nil || string(d.Text) == before && exists(s.Path) {
		return err
	}
	return save(home, s.Path, d.Text, trusted)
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

// definitionsIn returns the file's servers. It ignores faults, so that a file with
// one can still be edited.
func definitionsIn(d *tree.Document) []definition { return newReader(d.Path).definitions(d.Root) }

// addEntries puts entries in the file's first section of servers, or in a new one.
func addEntries(d *tree.Document, entries ...*tree.Node) error {
	if len(entries) == 0 {
		return nil
	}
	target, members := d.Root, []*tree.Node{{Key: "servers", Kind: tree.Object, Children: entries}}
	found := sections(d.Path, d.Root)
	if i := slices.IndexFunc(found, func(s section) bool { return s.project == nil }); i >= 0 {
		if found[i].format.client.ownLayout {
			return api.Errorf(api.ConfigInvalid, "Cannot add to %s: the client that it belongs to writes servers in its own way", d.Path).
				Suggest("Add the server in that client, or try: mcpgw servers import " + api.ShellQuote(d.Path))
		}
		target, members = found[i].Node, entries
	}
	return d.Add(target, members)
}
