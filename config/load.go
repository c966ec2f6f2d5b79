package config

import (
	"cmp"
	"os"
	"slices"

	"github.com/spf13/pflag"

	"mcpgw/api"
	"mcpgw/config/state"
	"mcpgw/config/tree"
)

// Load reads, expands and checks the file. The flags "listen" and "public-url"
// beat the MCPGW_* variables, which beat the file; flags may be nil. A fault in
// one server's entry is that server's Fault, and not an error.
func (s Source) Load(home string, flags *pflag.FlagSet) (*Config, error) {
	r := newReader(s.Path)
	root, err := s.open(home, r.files)
	if err != nil {
		return nil, err
	}
	c, err := r.config(root, flags)
	if err != nil {
		return nil, err
	}
	return c, requireServers(c, root)
}

// HasKeys reports whether the file can be parsed and has gateway.keys, whatever its faults.
func (s Source) HasKeys(home string) bool {
	root, err := s.open(home, fileDigests{})
	return err == nil && root.Member("gateway").Member("keys") != nil
}

// open reads and parses the file. It parses the very bytes whose trust it checked.
func (s Source) open(home string, files fileDigests) (*tree.Node, error) {
	data, err := s.readTrusted(home, files)
	if err != nil {
		return nil, err
	}
	d, err := tree.Parse(s.Path, data)
	return d.Root, err
}

// Single returns a config with one stdio server and no file. Nothing in argv is
// expanded.
func Single(name string, argv []string, flags *pflag.FlagSet) (*Config, error) {
	if len(argv) == 0 || argv[0] == "" {
		return nil, api.Errorf(api.ValidationError, "There is no command to run").Suggest("Try: mcpgw serve -- npx -y PACKAGE")
	}
	dir, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	r := newReader("")
	r.secrets.InspectCommand(argv)
	c, err := r.config(&tree.Node{Kind: tree.Object}, flags)
	if err != nil {
		return nil, err
	}
	c.Servers = []*Server{{
		Name: name, Enabled: true, Timeout: c.Preferences.DefaultTimeout,
		Connection: Connection{Type: Stdio, Command: argv[0], Args: slices.Clone(argv[1:]), Dir: dir, PoolSize: 1},
	}}
	return c, nil
}

// config reads a whole file.
func (r *reader) config(root *tree.Node, flags *pflag.FlagSet) (*Config, error) {
	c := &Config{Path: r.path}
	definitions := r.definitions(root)
	r.readSettings(c, root, cmp.Or(flags, new(pflag.FlagSet)))
	c.Gateway.Keys = r.keys(root.Member("gateway").Member("keys"))
	if r.fault != nil {
		return nil, r.fault
	}
	from := &origin{reader: *r, defaultTimeout: c.Preferences.DefaultTimeout}
	for _, def := range definitions {
		server, _ := r.server(def)
		server.Timeout = cmp.Or(server.Timeout, c.Preferences.DefaultTimeout)
		if server.Uses != (Uses{}) {
			server.template = &template{from, def}
		}
		c.Servers = append(c.Servers, server)
	}
	r.secrets.Inspect("", c.Gateway.Store)
	r.secrets.Add(os.Getenv(state.KeyVariable))
	c.Secrets, c.Warnings = r.secrets.Set().With(r.env.Secrets()...), slices.Clone(r.warnings)
	return c, nil
}
