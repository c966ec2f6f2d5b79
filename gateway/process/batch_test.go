package process

import (
	"errors"
	"testing"
)

func TestABatchFilesArgumentsAreQuotedForCmd(t *testing.T) {
	for arg, want := range map[string]string{
		"-y":                            `-y`,
		"":                              `""`,
		"https://example.test/?a=1&b=2": `"https://example.test/?a=1&b=2"`,
		"pkg@^1.2":                      `"pkg@^1.2"`,
		"%PATH%":                        `"%%cd:~,%PATH%%cd:~,%"`,
		`{"a":"b & c"}`:                 `"{""a"":""b & c""}"`,
		`a\"b`:                          `"a\\""b"`,
		`C:\my files\`:                  `"C:\my files\\"`,
	} {
		got, err := batchCommandLine([]string{`C:\Program Files\npx.cmd`, arg})
		if want = `cmd.exe /d /e:on /v:off /s /c ""C:\Program Files\npx.cmd" ` + want + `"`; got != want || err != nil {
			t.Errorf("got %s (%v), want %s", got, err, want)
		}
	}
	if _, err := batchCommandLine([]string{"npx.cmd", "two\nlines"}); !errors.Is(err, ErrArgument) {
		t.Errorf("a line break gives %v", err)
	}
	for path, want := range map[string]bool{"npx.cmd": true, "RUN.BAT": true, "run.bat .": true, "node.exe": false, "cmd": false} {
		if isBatchFile(path) != want {
			t.Errorf("isBatchFile(%q) is not %t", path, want)
		}
	}
}
