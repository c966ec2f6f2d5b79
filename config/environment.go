package config

import (
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"

	"mcpgw/config/secret"
	"mcpgw/config/state"
)

// Environment is what a config takes from the command that uses it. It holds
// secrets, so it must never be logged or stored. It is never changed.
type Environment struct {
	Variables []string // each NAME=value
	Project   string   // absolute; empty in the home folder or the root

	inspected sync.Once
	secrets   []string
}

// CurrentEnvironment returns the environment of this process.
func CurrentEnvironment() *Environment {
	return &Environment{Variables: os.Environ(), Project: currentProject()}
}

func (e *Environment) lookUp(name string) (value string, set bool) {
	for _, variable := range e.Variables {
		if other, value, _ := strings.Cut(variable, "="); foldVariable(other) == foldVariable(name) {
			return value, true
		}
	}
	return "", false
}

// inherited names the variables that every child gets, in upper case. They locate
// things, and none is meant for a credential.
var inherited = strings.Fields(`PATH HOME USER LOGNAME SHELL TERM LANG LANGUAGE TZ TMPDIR TEMP TMP
	XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME XDG_RUNTIME_DIR
	HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY
	SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE
	DISPLAY WAYLAND_DISPLAY XAUTHORITY XDG_SESSION_TYPE DBUS_SESSION_BUS_ADDRESS SSH_AUTH_SOCK
	DOCKER_HOST DOCKER_CONTEXT DOCKER_CONFIG DOCKER_CERT_PATH DOCKER_TLS_VERIFY CONTAINER_HOST CONTAINER_CONNECTION KUBECONFIG
	AWS_PROFILE AWS_REGION AWS_DEFAULT_REGION AWS_CONFIG_FILE AZURE_CONFIG_DIR
	CLOUDSDK_CONFIG CLOUDSDK_ACTIVE_CONFIG_NAME CLOUDSDK_CORE_PROJECT GOOGLE_CLOUD_PROJECT GOOGLE_CLOUD_LOCATION
	APPDATA COMSPEC HOMEDRIVE HOMEPATH LOCALAPPDATA PATHEXT PROCESSOR_ARCHITECTURE PROGRAMDATA
	PROGRAMFILES PROGRAMFILES(X86) SYSTEMDRIVE SYSTEMROOT USERNAME USERPROFILE WINDIR`)

// Inherited returns the variables that every child gets, each as NAME=value.
func (e *Environment) Inherited() []string {
	return slices.DeleteFunc(slices.Clone(e.Variables), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		name = strings.ToUpper(name)
		return !slices.Contains(inherited, name) && !strings.HasPrefix(name, "LC_")
	})
}

// Secrets returns the passwords in the addresses that a child inherits, and may print.
func (e *Environment) Secrets() []string {
	e.inspected.Do(func() {
		var found secret.Collector
		for _, variable := range e.Inherited() {
			if name, value, _ := strings.Cut(variable, "="); strings.Contains(value, "://") || strings.HasSuffix(strings.ToUpper(name), "_PROXY") {
				found.Inspect(name, value)
			}
		}
		e.secrets = found.Values()
	})
	return e.secrets
}

// matching returns the variables whose names match a pattern.
func (e *Environment) matching(pattern string) map[string]string {
	found := map[string]string{}
	for _, variable := range e.Variables {
		if name, value, _ := strings.Cut(variable, "="); name != "" && match(foldVariable(pattern), foldVariable(name)) {
			found[name] = value
		}
	}
	if strings.ContainsAny(pattern, "*?") {
		maps.DeleteFunc(found, func(name, _ string) bool { return containsFold(neverByWildcard, name) })
	}
	return found
}

// neverByWildcard are the gateway's own key, and the variables that a shell changes
// by itself, each change of which would start another process.
var neverByWildcard = []string{state.KeyVariable, "PWD", "OLDPWD", "SHLVL", "_"}

// foldVariable returns one spelling for all the names that the system takes for the same variable.
func foldVariable(name string) string {
	if runtime.GOOS == "windows" {
		return strings.ToUpper(name)
	}
	return name
}
