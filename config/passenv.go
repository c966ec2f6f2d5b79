package config

import (
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"mcpgw/config/tree"
)

// passedVariables returns the command's variables that a stdio server asks for:
// with its entry's passEnv, or with the flags of a container.
func (r *reader) passedVariables(passEnv *tree.Node, argv []string) map[string]string {
	patterns := r.textList(passEnv)
	for _, pattern := range patterns {
		if strings.Contains(pattern, "=") {
			r.failf(passEnv, `takes names or globs; give a variable a value under "env"`)
		}
	}
	passed := map[string]string{}
	for _, pattern := range append(patterns, containerVariables(argv)...) {
		r.uses.Variables = true
		for name, value := range r.env.matching(pattern) {
			r.secrets.Inspect(name, value)
			passed[name] = value
		}
	}
	return passed
}

// bareEnvFlag matches the ways to write -e NAME with no value, where a NUL separates
// two arguments. Podman also takes a prefix with a star.
var bareEnvFlag = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:--env[=\x00]|-[dit]*e[=\x00]?)([A-Za-z_]\w*\*?)(?:\x00|$)`)
})

// containerVariables returns the names that a docker or podman command copies from
// its own environment into the container.
func containerVariables(argv []string) (names []string) {
	if program := programName(argv[0]); program != "docker" && program != "podman" {
		return nil
	}
	for i := range argv {
		if found := bareEnvFlag().FindStringSubmatch(strings.Join(argv[i:min(i+2, len(argv))], "\x00")); found != nil {
			names = append(names, found[1])
		}
	}
	return names
}

// programName returns a command's name in lower case, with no folder or extension.
func programName(command string) string {
	name, _, _ := strings.Cut(filepath.Base(command), ".")
	return strings.ToLower(name)
}
