package process

import (
	"errors"
	"path/filepath"
	"strings"
)

// ErrArgument is the error of a start whose arguments could not arrive whole.
var ErrArgument = errors.New("a .cmd or .bat file cannot take an argument with a line break")

// isBatchFile reports whether Windows runs a program through cmd.exe. It ignores
// dots and spaces at the end of a name.
func isBatchFile(path string) bool {
	extension := strings.ToLower(filepath.Ext(strings.TrimRight(path, ". ")))
	return extension == ".cmd" || extension == ".bat"
}

// batchCommandLine returns the command line on which cmd.exe runs a batch file,
// such as npx. The quoting of os/exec is for ordinary programs, and would let
// cmd.exe cut an argument at & and run the rest.
func batchCommandLine(argv []string) (string, error) {
	words := make([]string, len(argv))
	for i, arg := range argv {
		if strings.ContainsAny(arg, "\r\n") {
			return "", ErrArgument
		}
		words[i] = quoteForBatch(arg)
	}
	// With /v:off a ! is text, and /s strips only the outer quotes.
	return `cmd.exe /d /e:on /v:off /s /c "` + strings.Join(words, " ") + `"`, nil
}

// quoteForBatch quotes an argument for cmd.exe, and for the program to which the
// batch file passes it on.
func quoteForBatch(arg string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.:/@"
	if arg != "" && strings.Trim(arg, plain) == "" {
		return arg // a script may compare a flag with %1, which keeps its quotes
	}
	// A quote is doubled, so that cmd.exe never leaves the quoted text. The program
	// halves the backslashes that come before one.
	pieces := strings.Split(arg, `"`)
	for i, piece := range pieces {
		pieces[i] += piece[len(strings.TrimRight(piece, `\`)):]
	}
	// Quotes do not stop %NAME% from expanding, but an empty slice of %cd% after each % does.
	return `"` + strings.ReplaceAll(strings.Join(pieces, `""`), "%", "%%cd:~,%") + `"`
}
