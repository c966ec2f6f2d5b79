package config

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"mcpgw/api"
	"mcpgw/config/secret"
	"mcpgw/config/tree"
)

// Imported reports on Import.
type Imported struct {
	Path    string           `json:"path"`
	Servers []ImportedServer `json:"servers"`
}

// ImportedServer says what became of one server, or of a file that could not be read.
type ImportedServer struct {
	Name   string `json:"name,omitzero"`
	From   string `json:"from"`
	Status string `json:"status"`          // imported, skipped or failed
	Reason string `json:"reason,omitzero"` // for an imported server, what it still needs
}

const (
	imported = "imported"
	skipped  = "skipped"
	failed   = "failed"
)

// Import copies the servers of another client's file, or if file is empty, of every
// such file of the user's that it finds. It creates our file if need be, and never
// writes the value of a reference.
func (s Source) Import(home, file string) (Imported, error) {
	report := Imported{Path: s.Path, Servers: []ImportedServer{}}
	files := []string{file}
	if file == "" {
		var projectFiles []string
		files, projectFiles = clientFiles()
		// What is imported may run, and a cloned repository can hold these.
		for _, path := range projectFiles {
			report.Servers = append(report.Servers, ImportedServer{From: path, Status: skipped,
				Reason: "it is a project's file; read it, then run: mcpgw servers import " + api.ShellQuote(path)})
		}
	}
	if len(files)+len(report.Servers) == 0 {
		return report, api.Errorf(api.ConfigNotFound, "Found no config of another MCP client").
			Suggest("Try: mcpgw servers import FILE")
	}
	err := s.edit(home, func(d *tree.Document) error {
		var entries []*tree.Node
		taken := map[string]bool{}
		for _, def := range definitionsIn(d) {
			taken[def.name] = true
		}
		for _, path := range files {
			from, definitions, err := readClient(path, file != "")
			if err != nil && file != "" {
				return err
			} else if err != nil {
				report.Servers = append(report.Servers, ImportedServer{From: path, Status: failed, Reason: err.Error()})
			}
			for _, def := range definitions {
				from.secrets = new(secret.Collector) // of this entry alone
				status, reason := skipped, "the name is taken"
				if !taken[def.name] {
					status, reason = from.importStatus(def)
				}
				if status == imported {
					entry := def.portable(baseFolder(d.Path))
					taken[def.name], entries = true, append(entries, entry)
					if reason == "" && filepath.Base(d.Path) == projectFile && holds(entry, from.secrets.Set()) {
						reason = "it holds what may be a secret; write that as ${VAR} before you commit this project's file"
					}
				}
				report.Servers = append(report.Servers, ImportedServer{def.name, from.path, status, reason})
			}
		}
		return addEntries(d, entries...)
	})
	return report, err
}

// readClient reads a file's servers. A file that the user did not name may have none,
// as most of a client's settings are about other things.
func readClient(path string, named bool) (*reader, []definition, error) {
	path, err := absolute(path)
	if err != nil {
		return nil, nil, err
	}
	r := newReader(path)
	r.env.Project = cmp.Or(r.env.Project, r.dir) // an entry is checked as if it were called from a project
	root, err := Source{Path: path}.open("", r.files)
	if err != nil {
		return nil, nil, err
	}
	if !named && len(sections(path, root)) == 0 {
		return r, nil, nil
	}
	definitions := r.definitions(root)
	if r.fault != nil {
		return nil, nil, r.fault
	}
	if named && len(definitions) == 0 {
		return nil, nil, noServersError(path)
	}
	return r, definitions, nil
}

func (r *reader) importStatus(def definition) (status, reason string) {
	switch s, unresolved := r.server(def); {
	case unresolved:
		return imported, s.Fault.Message
	case s.Fault != nil:
		return failed, s.Fault.Message
	case slices.Contains([]string{"mcpgw", "mcp"}, strings.TrimSuffix(filepath.Base(s.Command), ".exe")) && slices.Contains(s.Args, "--mcp"):
		return skipped, "it is mcpgw, which would call itself"
	}
	return imported, ""
}

// portable returns the keys that we read, rewritten to mean the same in a file
// whose relative paths start at dir.
func (def definition) portable(dir string) *tree.Node {
	r := &reader{keepReferences: true, files: fileDigests{}}
	n := r.adapt(def)
	n.Key = def.name
	keepOnly(n, serverKeys)
	keepOnly(n.Member("oauth"), oauthKeys) // Cline keeps its tokens here
	if def.dir == dir {
		return n
	}
	if n.FirstSet("command") != nil && n.FirstSet("cwd") == nil {
		n.Set("cwd", tree.NewText("", "."))
	}
	startPathsAt(n, def.dir)
	spellOutFolder(n, def.dir)
	return n
}

// startPathsAt puts dir in front of an entry's relative paths.
func startPathsAt(n *tree.Node, dir string) {
	tls := n.Member("tls")
	paths := []*tree.Node{n.FirstSet("cwd"), n.FirstSet("envFile"), tls.FirstSet("ca"), tls.FirstSet("cert"), tls.FirstSet("key")}
	if roots := n.Member("roots"); roots.Is(tree.List) {
		paths = append(paths, roots.Children...)
	}
	for _, path := range paths {
		if path != nil {
			path.Kind, path.Text = tree.Quoted, absoluteUnexpanded(dir, path.Text)
		}
	}
}

// keepOnly deletes the other members of n, if it is an object.
func keepOnly(n *tree.Node, keys []string) {
	if n.Is(tree.Object) {
		n.Children = slices.DeleteFunc(n.Children, func(child *tree.Node) bool { return !containsFold(keys, child.Key) })
	}
}

// holds reports whether one of the secrets is written out in n.
func holds(n *tree.Node, secrets *secret.Set) bool {
	return secrets.In([]byte(n.Text)) || slices.ContainsFunc(n.Children, func(child *tree.Node) bool { return holds(child, secrets) })
}

// absoluteUnexpanded makes an unexpanded path absolute, unless it starts with a reference.
func absoluteUnexpanded(dir, path string) string {
	if filepath.IsAbs(path) || strings.IndexAny(path, "~$") == 0 {
		return path
	}
	return filepath.Join(escapeReferences(dir), path)
}

// spellOutFolder spells out the references that depend on the file's folder.
func spellOutFolder(n *tree.Node, dir string) {
	for _, child := range n.Children {
		spellOutFolder(child, dir)
	}
	folder := escapeReferences(dir)
	n.Text = strings.NewReplacer("$${", "$${", "${workspaceFolder}", folder, "${workspaceRoot}", folder,
		"${workspaceFolderBasename}", filepath.Base(folder)).Replace(n.Text)
	pieces := strings.Split(n.Text, "${"+filePrefix)
	for i := 1; i < len(pieces); i++ {
		if path, rest, ok := strings.Cut(pieces[i], "}"); ok && !strings.HasSuffix(pieces[i-1], "$") {
			pieces[i] = absoluteUnexpanded(dir, path) + "}" + rest
		}
	}
	n.Text = strings.Join(pieces, "${"+filePrefix)
}
