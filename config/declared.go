package config

// InitOptions says where Init writes: to Path, or else here if Local, or else to the user's own file.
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
func Init(home string, opts InitOptions) (Created, error) { panic("unwritten") }

// Entry is a server to add, as typed on a command line. Nothing in it is expanded.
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
}

// Edited reports on Add or Remove.
type Edited struct {
	Path    string `json:"path"`
	Name    string `json:"name"`
	Added   bool   `json:"added,omitzero"`
	Removed bool   `json:"removed,omitzero"`
}

// Add writes a new server into the file, which it creates if need be.
func (s Source) Add(home string, e Entry) (Edited, error) { panic("unwritten") }

// Remove takes a server out of the file.
func (s Source) Remove(home, name string) (Edited, error) { panic("unwritten") }

// Imported reports on Import.
type Imported struct {
	Path    string           `json:"path"`
	Servers []ImportedServer `json:"servers"`
}

// ImportedServer says what became of one server, or of a file that could not be read.
type ImportedServer struct {
	Name   string `json:"name,omitzero"`
	From   string `json:"from"`
	Status string `json:"status"` // imported, skipped or failed
	Reason string `json:"reason,omitzero"`
}

// Import copies the servers of another client's file, or if file is empty, of every client that it finds.
func (s Source) Import(home, file string) (Imported, error) { panic("unwritten") }
