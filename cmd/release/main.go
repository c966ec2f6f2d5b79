// Release builds the archives for every platform, with their third-party notices
// and checksums, into dist. Run it at the root of a checkout:
//
//	go run ./cmd/release 1.2.3
//
// With "notices" in place of a version, it prints only the notices for Linux, which
// go into the image. It needs npm, which fetches the notices of the embedded Swagger UI.
package main

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

const program = "./cmd/mcpgw"

func main() {
	if len(os.Args) != 2 || !regexp.MustCompile(`^(v?\d[\w.+-]*|notices)$`).MatchString(os.Args[1]) {
		fmt.Fprintln(os.Stderr, "usage: go run ./cmd/release VERSION|notices, where VERSION is like 1.2.3")
		os.Exit(2)
	}
	var err error
	if os.Args[1] == "notices" {
		err = printNotices()
	} else {
		err = release(strings.TrimPrefix(os.Args[1], "v"), "dist")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

// platform is a GOOS and a GOARCH.
type platform struct{ os, arch string }

var platforms = []platform{
	{"darwin", "amd64"}, {"darwin", "arm64"},
	{"linux", "amd64"}, {"linux", "arm64"},
	{"windows", "amd64"}, {"windows", "arm64"},
}

func release(version, dist string) error {
	shared, err := manuals(os.DirFS("."))
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dist, 0o755); err != nil {
		return err
	}
	var sums []byte
	for _, p := range platforms {
		notices, err := p.allNotices()
		if err != nil {
			return err
		}
		binary, err := p.build(version)
		if err != nil {
			return err
		}
		files := append([]file{binary, {"THIRD-PARTY-NOTICES.txt", 0o644, notices}}, shared...)
		archive, err := p.pack("mcpgw_"+version+"_"+p.os+"_"+p.arch, files)
		if err != nil {
			return err
		}
		if err := archive.save(dist); err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(archive.data), archive.name)
	}
	return file{"mcpgw_" + version + "_checksums.txt", 0o644, sums}.save(dist)
}

// file is a file in memory. Its name has forward slashes.
type file struct {
	name string
	mode fs.FileMode
	data []byte
}

func (f file) save(dir string) error {
	path := filepath.Join(dir, f.name)
	fmt.Println(path)
	return os.WriteFile(path, f.data, f.mode)
}

func (p platform) build(version string) (file, error) {
	binary := file{name: "mcpgw", mode: 0o755}
	if p.os == "windows" {
		binary.name += ".exe"
	}
	dir, err := os.MkdirTemp("", "mcpgw-release")
	if err != nil {
		return file{}, err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, binary.name)
	if _, err := output(p.goCommand("build", "-trimpath", "-ldflags=-s -w -X main.version="+version, "-o", path, program)); err != nil {
		return file{}, err
	}
	binary.data, err = os.ReadFile(path)
	return binary, err
}

func (p platform) goCommand(args ...string) *exec.Cmd {
	cmd := exec.Command("go", args...)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+p.os, "GOARCH="+p.arch)
	return cmd
}

// output runs cmd and returns what it printed, trimmed. Its complaints go into the error.
func output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}
