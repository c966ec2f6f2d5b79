package config

import (
	"path/filepath"
	"slices"
	"strings"

	"mcpgw/api"
	"mcpgw/config/tree"
)

// format is one way in which a file lists servers. To read another client's file,
// describe the client in a file of its own, and add it here and to clients.
type format struct {
	path    []string // the keys that lead to the servers
	client  *client
	matches func(file *clientFile, servers *tree.Node) bool // nil if the path says enough
}

// eachProject stands in a path for every key, each of which is a project's folder.
const eachProject = "*"

// formats are tried in order, and the first that matches a part of a file has it.
var formats = []format{
	{[]string{"servers"}, ownClient, nil},
	{[]string{"mcpServers"}, continueClient, isContinueList},
	{[]string{"mcpServers"}, geminiClient, isGeminiFile},
	{[]string{"mcpServers"}, claudeCodeClient, isClaudeCodeFile},
	{[]string{"mcpServers"}, copilotClient, fileNamed("mcp-config.json")},
	{[]string{"mcpServers"}, mcporterClient, fileNamed("mcporter.json", "mcporter.jsonc")},
	{[]string{"mcpServers"}, commonClient, nil},
	{[]string{"mcp"}, opencodeClient, isOpencodeV1},
	{[]string{"mcp", "servers"}, opencodeClient, isOpencodeFile},
	{[]string{"mcp", "servers"}, vsCodeClient, nil},
	{[]string{"mcp.servers"}, vsCodeClient, nil},
	{[]string{"projects", eachProject, "mcpServers"}, claudeCodeClient, nil},
	{[]string{"mcp_servers"}, codexClient, func(file *clientFile, _ *tree.Node) bool { return tree.IsTOML(file.path) }},
	{[]string{"context_servers"}, zedClient, nil},
	{[]string{"extensions"}, gooseClient, isGooseExtensions},
	{[]string{"amp.mcpServers"}, ampClient, nil},
}

func fileNamed(names ...string) func(*clientFile, *tree.Node) bool {
	return func(file *clientFile, _ *tree.Node) bool { return containsFold(names, filepath.Base(file.path)) }
}

// clientFile is a parsed file that lists servers.
type clientFile struct {
	path   string
	root   *tree.Node
	others map[string]otherFile // by path, the files in which its client keeps restrictions
}

// section is the part of a file that holds the servers of one format.
type section struct {
	*tree.Node
	format  format
	file    *clientFile
	project *tree.Node // the project that its servers belong to, if any; its key is a folder
}

// sections finds the servers of every format in a file.
func sections(path string, root *tree.Node) (found []section) {
	file := &clientFile{path, root, map[string]otherFile{}}
	taken := map[*tree.Node]bool{}
	for _, f := range formats {
		for _, s := range (section{Node: root, format: f, file: file}).find(f.path) {
			if !taken[s.Node] && (f.matches == nil || f.matches(file, s.Node)) {
				taken[s.Node], found = true, append(found, s)
			}
		}
	}
	return found
}

// find returns the sections at a path below s.
func (s section) find(path []string) (found []section) {
	switch {
	case s.Node == nil:
	case len(path) == 0:
		return []section{s}
	case path[0] != eachProject:
		s.Node = s.Member(path[0])
		return s.find(path[1:])
	case s.Is(tree.Object):
		for _, project := range s.Children {
			s.Node, s.project = project, project
			found = append(found, s.find(path[1:])...)
		}
	}
	return found
}

// definition is a server's entry, not yet read.
type definition struct {
	*tree.Node
	name    string // its key, unless another section has that too
	dir     string // where its relative paths start
	section section
	forUser bool // it is for all of a user's projects
}

// definitions checks the top of a file and returns its servers, in order.
func (r *reader) definitions(root *tree.Node) (all []definition) {
	found := sections(r.path, root)
	r.checkTop(root, found)
	lines, userLevel := map[string]int{}, isUserLevel(r.path)
	for _, s := range found {
		r.lookUp(root, s.format.path...) // a second section would go unread
		for _, n := range r.entries(s) {
			def := definition{n, n.Key, r.dir, s, userLevel && s.project == nil}
			var suffixes []string
			if s.project != nil {
				def.dir = resolvePath(r.dir, s.project.Key)
				suffixes = []string{filepath.Base(def.dir), def.dir}
			} else if s.format.client == ampClient { // it shares VS Code's settings
				suffixes = []string{"amp"}
			}
			for _, suffix := range suffixes {
				if lines[def.name] > 0 {
					def.name = n.Key + "@" + suffix
				}
			}
			if lines[def.name] > 0 {
				r.failf(n, "duplicate server%s", tree.AlsoOn(lines[def.name]))
			}
			lines[def.name] = n.Line
			if !n.Is(tree.Quoted) || !isCommentKey(n.Key) { // strict JSON writes a comment as "//": "text"
				all = append(all, def)
			}
		}
	}
	if len(found) == 0 {
		r.refuseMisplacedServers(root, 3)
	}
	return all
}

// entries returns the servers of a section, each with its name as its key.
func (r *reader) entries(s section) []*tree.Node {
	if entries := s.format.client.entries; entries != nil {
		return entries(r, s.Node)
	}
	return r.members(s.Node)
}

// refuseMisplacedServers points to a server that is in a place that we do not read.
func (r *reader) refuseMisplacedServers(n *tree.Node, depth int) {
	if looksLikeServer(n) {
		r.failf(n, `the file has no servers; if this is one, it belongs under "servers", with a name`)
	}
	for _, child := range n.Children {
		if depth > 0 {
			r.refuseMisplacedServers(child, depth-1)
		}
	}
}

func looksLikeServer(n *tree.Node) bool {
	address := n.FirstSet("command", "url")
	return address != nil && !address.Is(tree.Object) // opencode keeps its slash commands in "command"
}

// requireServers refuses a file that has no place for servers, unless it is one of
// ours. Any other is likely to be the wrong file, or in a format that we do not read.
// An empty list is no such sign, since removing the last server leaves one.
func requireServers(c *Config, root *tree.Node) error {
	if len(sections(c.Path, root)) > 0 || root.Member("gateway") != nil {
		return nil
	}
	return noServersError(c.Path).Suggest(`Check the path. A config that is meant to be empty has "servers": {}`)
}

func noServersError(path string) *api.Error {
	var keys []string
	for _, f := range formats {
		if key := strings.Join(f.path, "."); !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return api.Errorf(api.ConfigInvalid, "%s has no servers under any of: %s", path, strings.Join(keys, ", "))
}
