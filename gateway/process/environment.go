package process

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"mcpgw/config"
)

// environment returns the variables inherited from a command, or if that is nil from
// this process, followed by the server's own, which take precedence.
func environment(command *config.Environment, own map[string]string) []string {
	if command == nil {
		command = &config.Environment{Variables: os.Environ()}
	}
	env := append([]string{}, command.Inherited()...) // exec.Cmd takes nil to mean the gateway's whole environment
	for _, name := range slices.Sorted(maps.Keys(own)) {
		env = append(env, name+"="+own[name])
	}
	return env
}

// lookPath finds a command as a shell would in dir with env.
func lookPath(command, dir string, env []string) (string, error) {
	resolve := func(path string) (string, error) {
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		path, err := filepath.Abs(path)
		if err != nil {
			return "", err
		}
		return exec.LookPath(path)
	}
	if filepath.Base(command) != command {
		return resolve(command)
	}
	var search string
	for _, entry := range env {
		if name, value, _ := strings.Cut(entry, "="); name == "PATH" || runtime.GOOS == "windows" && strings.EqualFold(name, "PATH") {
			search = value
		}
	}
	for _, folder := range filepath.SplitList(search) {
		if path, err := resolve(filepath.Join(folder, command)); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("the command '%s' was not found on its PATH", command)
}
