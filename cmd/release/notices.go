package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
)

// printNotices prints the notices of the Linux build, for the architecture in TARGETARCH if Docker has set it.
func printNotices() error {
	text, err := platform{"linux", cmp.Or(os.Getenv("TARGETARCH"), runtime.GOARCH)}.allNotices()
	if err != nil {
		return err
	}
	_, err = os.Stdout.Write(text)
	return err
}

// allNotices returns the terms of all that is in the platform's binary.
func (p platform) allNotices() ([]byte, error) {
	modules, err := p.notices(program)
	if err != nil {
		return nil, err
	}
	swagger, err := swaggerNoticesOnce()
	return append(modules, swagger...), err
}

// notices returns the terms of Go and of each module that is linked into pkg.
func (p platform) notices(pkg string) ([]byte, error) {
	toolchain, err := output(p.goCommand("env", "GOVERSION", "GOROOT"))
	if err != nil {
		return nil, err
	}
	goVersion, goRoot, _ := strings.Cut(toolchain, "\n")
	goTerms, err := termsIn(goRoot, goVersion)
	if err != nil {
		return nil, err
	}
	// Each package gives a line with its module's title and folder, so lines repeat.
	modules, err := output(p.goCommand("list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}}\t{{.Dir}}{{end}}{{end}}", pkg))
	if err != nil {
		return nil, err
	}
	text := append([]byte("mcpgw contains the following software, each part under its own terms.\n"), goTerms...)
	for _, module := range slices.Compact(slices.Sorted(strings.SplitSeq(modules, "\n"))) {
		title, dir, _ := strings.Cut(module, "\t")
		terms, err := termsIn(dir, title)
		if err != nil {
			return nil, err
		}
		text = append(text, terms...)
	}
	return text, nil
}

// swaggerNoticesOnce spares a download for each further platform.
var swaggerNoticesOnce = sync.OnceValues(swaggerNotices)

// swaggerNotices returns the terms of Swagger UI and of the libraries in its
// bundle. The Go module that embeds it leaves them out; its npm package has them.
func swaggerNotices() ([]byte, error) {
	module, err := output(exec.Command("go", "list", "-f", "{{.Module.Dir}}", "github.com/swaggest/swgui/v5/static"))
	if err != nil {
		return nil, err
	}
	makefile, err := os.ReadFile(filepath.Join(module, "Makefile"))
	if err != nil {
		return nil, err
	}
	version := regexp.MustCompile(`SWAGGER_UI_VERSION_V5 := v(\S+)`).FindSubmatch(makefile)
	if version == nil {
		return nil, errors.New("swgui's Makefile no longer names its version of Swagger UI")
	}
	dir, err := os.MkdirTemp("", "mcpgw-release")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if _, err := output(exec.Command("npm", "install", "--ignore-scripts", "--no-audit", "--prefix", dir, "swagger-ui-dist@"+string(version[1]))); err != nil {
		return nil, err
	}
	return termsIn(filepath.Join(dir, "node_modules", "swagger-ui-dist"), "Swagger UI "+string(version[1]))
}

// termsIn joins the licence and notice files in dir, each under a heading. It
// fails if there is none, so that nothing ships without its terms.
func termsIn(dir, title string) (text []byte, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	legal := regexp.MustCompile(`(?i)^(swagger-ui-bundle\.js\.)?(licen[cs]e|copying|notice|patents)(-[\w-]+)?(\.(md|txt|mit|apache|bsd))?$`)
	for _, entry := range entries {
		if !legal.MatchString(entry.Name()) {
			continue
		}
		terms, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		if err != nil {
			return nil, err
		}
		text = fmt.Appendf(text, "\n==== %s: %s ====\n\n%s\n", title, entry.Name(), terms)
	}
	if text == nil {
		return nil, fmt.Errorf("%s has no licence file in %s", title, dir)
	}
	return text, nil
}
