package score

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A Server is one file of a catalog folder.
type Server struct {
	Name        string           `json:"name"`
	Description string           `json:"description"`
	Tools       []jsontext.Value `json:"tools"` // as the server sent them
}

// LoadCatalog reads every DIR/catalog/*.json, in the order of their names.
func LoadCatalog(dir string) ([]Server, error) {
	dir = filepath.Join(dir, "catalog")
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var servers []Server
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".json" {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		var server Server
		if err := json.Unmarshal(data, &server); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		servers = append(servers, server)
	}
	if servers == nil {
		return nil, fmt.Errorf("%s has no .json files", dir)
	}
	return servers, nil
}

// A Query is one line of a queries file.
type Query struct {
	Text     string   `json:"query"`
	Kind     string   `json:"kind"`
	Relevant []string `json:"relevant"` // each "server/tool"
}

// heldOut reports whether the query is in the half that ranking is never tuned on.
func (q Query) heldOut() bool { return crc32.ChecksumIEEE([]byte(q.Text))%2 == 1 }

// LoadQueries reads DIR/queries.jsonl. A folder without that file has no queries.
func LoadQueries(dir string) ([]Query, error) {
	path := filepath.Join(dir, "queries.jsonl")
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var queries []Query
	for i, line := range bytes.Split(data, []byte("\n")) {
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		var q Query
		if err := json.Unmarshal(line, &q); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, i+1, err)
		}
		queries = append(queries, q)
	}
	return queries, nil
}
