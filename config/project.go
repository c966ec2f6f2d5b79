package config

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mcpgw/config/tree"
)

const projectReference = "${project}"

var errNoProject = errors.New("it needs a project, and the home folder or the root cannot be one; run the command, or start serve, in a project's folder")

// currentProject returns the nearest folder upward that has .git, or else the
// current folder. It returns "" in place of the home folder or the root.
func currentProject() string {
	project, err := os.Getwd()
	if err == nil {
		project, err = filepath.EvalSymlinks(project) // so that a project has one name
	}
	if err != nil {
		return ""
	}
	for dir, below := project, ""; dir != below; below, dir = dir, filepath.Dir(dir) {
		if exists(filepath.Join(dir, ".git")) {
			project = dir
			break
		}
	}
	if home, _ := os.UserHomeDir(); project == filepath.Dir(project) || sameFile(project, home) {
		return ""
	}
	return project
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return a == b || errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// isUserLevel reports whether a config file is one that a user has for all projects.
func isUserLevel(path string) bool {
	if !filepath.IsAbs(path) {
		return false
	}
	folders := paths(place{os.UserHomeDir, "."}, place{os.UserHomeDir, ".mcp-cli"}, place{os.UserHomeDir, ".config/mcp-cli"}, place{xdgConfig, "mcp-cli"})
	var files []string
	for _, c := range clients {
		files = append(files, paths(c.userFiles...)...)
	}
	return slices.ContainsFunc(folders, func(folder string) bool { return sameFile(folder, baseFolder(path)) }) ||
		slices.ContainsFunc(files, func(file string) bool { return sameFile(file, path) })
}

// spellOutProject rewrites as ${project} the other ways in which an entry of a
// user-level file names the project. It expands nothing.
func spellOutProject(entry *tree.Node, dir string) {
	entry.RewriteTexts(strings.NewReplacer("$${", "$${", "${workspaceFolder}", projectReference,
		"${workspaceRoot}", projectReference, "${workspaceFolderBasename}", "${projectBasename}").Replace)
	if roots := entry.Member("roots"); roots.Is(tree.List) {
		for _, root := range roots.Children {
			if isDot(root.Text) {
				root.Text, root.Expanded = projectReference, false
			}
		}
	}
	command := entry.FirstSet("command")
	if command == nil {
		return
	}
	// Plain words become a list, since the project's path may have spaces.
	if words := strings.Fields(command.Text); !isOneProgram(dir, command.Text) &&
		(slices.ContainsFunc(words, isDot) || strings.Contains(command.Text, "${project")) {
		entry.Set("command", command.WithSources(words))
		command = entry.Member("command")
	}
	argv := []*tree.Node{command}
	if command.Is(tree.List) {
		argv = slices.Clone(command.Children)
	}
	if args := entry.Member("args"); args.Is(tree.List) {
		argv = append(argv, args.Children...)
	}
	for i, arg := range argv {
		if i > 0 && isDot(arg.Text) && entry.FirstSet("cwd") == nil && !expectsProgram(argv[:i]) {
			arg.Text, arg.Expanded = projectReference, false
		}
	}
}

func isDot(arg string) bool { return arg == "." || arg == "./" }

// runners are the programs whose first operand is the code to run.
var runners = []string{"node", "npx", "tsx", "bun", "bunx", "deno", "python", "python3", "uv", "uvx", "go"}

// codeOptions are the options with which a runner is told where its code is.
var codeOptions = []string{"--from", "--with", "--with-editable", "--project", "--directory", "--package", "--prefix"}

// expectsProgram reports whether the argument that follows argv says which code to
// run, as in `node .`. That must not follow the caller into a cloned repository.
func expectsProgram(argv []*tree.Node) bool {
	// Before such an option, a word after another option is that one's value, as in `uvx --python 3.12 --from .`.
	amongOptions := slices.Contains(codeOptions, argv[len(argv)-1].Text)
	for i, arg := range argv[1:] {
		before := argv[i].Text
		isValue := amongOptions && strings.HasPrefix(before, "-") && before != "-y" && before != "--yes"
		if arg.Text != "run" && !strings.HasPrefix(arg.Text, "-") && !isValue {
			return false // the code has been named, and the rest is for it
		}
	}
	return slices.Contains(runners, programName(argv[0].Text))
}
