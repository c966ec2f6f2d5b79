package upstream

import (
	"errors"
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

// process is a child together with everything that it starts.
type process struct {
	cmd    *exec.Cmd
	family family
	exited chan struct{}

	stdin, stdout, stderr *os.File
	input                 *os.File // the child's end of stdin, to see what it has not read
}

func startProcess(c *config.Connection) (_ *process, err error) {
	if info, err := os.Stat(c.Dir); c.Dir != "" && (err != nil || !info.IsDir()) {
		return nil, fmt.Errorf("its working directory %s is not a folder", c.Dir)
	}
	env := environment(c.Env)
	path, err := lookPath(c.Command, c.Dir, env)
	if err != nil {
		return nil, err
	}
	p := &process{exited: make(chan struct{})}
	var stdout, stderr *os.File
	var errs [3]error
	p.input, p.stdin, errs[0] = os.Pipe()
	p.stdout, stdout, errs[1] = os.Pipe()
	p.stderr, stderr, errs[2] = os.Pipe()
	defer stdout.Close()
	defer stderr.Close()
	if err = errors.Join(errs[:]...); err == nil {
		p.cmd = &exec.Cmd{Path: path, Args: append([]string{path}, c.Args...), Dir: c.Dir, Env: env, Stdin: p.input, Stdout: stdout, Stderr: stderr}
		p.family, err = startFamily(p.cmd)
	}
	if errors.Is(err, os.ErrNotExist) { // lookPath has seen the file itself
		err = fmt.Errorf("the interpreter of %s is missing, or its #! line ends in a carriage return", path)
	}
	if err != nil {
		p.closePipes()
		return nil, err
	}
	go func() {
		defer close(p.exited)
		_ = p.cmd.Wait() // ProcessState says how it ended
	}()
	return p, nil
}

func (p *process) terminate() { p.family.terminate() }

// kill ends the whole family, and waits for the child.
func (p *process) kill() {
	p.family.kill()
	_ = p.cmd.Process.Kill() // in case it has left the family
	<-p.exited
}

func (p *process) closePipes() {
	for _, f := range []*os.File{p.stdin, p.input, p.stdout, p.stderr} {
		_ = f.Close()
	}
}

// inherited names the variables that every child gets, in upper case.
const inherited = " PATH HOME USER LOGNAME SHELL TERM LANG LANGUAGE TZ TMPDIR TEMP TMP" +
	" XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME XDG_RUNTIME_DIR" +
	" HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY" +
	" SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE" +
	" APPDATA COMSPEC HOMEDRIVE HOMEPATH LOCALAPPDATA PATHEXT PROCESSOR_ARCHITECTURE PROGRAMDATA" +
	" PROGRAMFILES PROGRAMFILES(X86) SYSTEMDRIVE SYSTEMROOT USERNAME USERPROFILE WINDIR "

// environment returns the inherited variables and then own, which win.
func environment(own map[string]string) []string {
	env := []string{} // nil would mean all of ours
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if name = strings.ToUpper(name); strings.Contains(inherited, " "+name+" ") || strings.HasPrefix(name, "LC_") {
			env = append(env, entry)
		}
	}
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
