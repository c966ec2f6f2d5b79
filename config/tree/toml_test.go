package tree

import (
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/pelletier/go-toml/v2"
)

func FuzzTOMLAgreesWithADecoder(f *testing.F) {
	sample, err := os.ReadFile("../testdata/clients/codex.toml")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(string(sample))
	f.Add("a.b = 1_000\n[[c]]\nd = [true, {e = '''x\ny'''}, []]\n[c.f]\n[[c]]\n\"\\u00e9\" = 1.5e3\n[g.h]\n[g]\ni = 1979-05-27")
	f.Fuzz(func(t *testing.T, text string) {
		root, err := parseTOML([]byte(text))
		var want map[string]any
		if len(text) > maxDepth || toml.Unmarshal([]byte(text), &want) != nil { // a longer text may nest too deep
			return
		}
		if err != nil || !isDecodedAs(root, want) {
			t.Errorf("%q is not read as %v: %v", text, want, err)
		}
	})
}

func isDecodedAs(n *Node, decoded any) bool {
	switch want := decoded.(type) {
	case map[string]any:
		return n.Is(Object) && len(n.Children) == len(want) &&
			!slices.ContainsFunc(n.Children, func(child *Node) bool { return !isDecodedAs(child, want[child.Key]) })
	case []any:
		return n.Is(List) && slices.EqualFunc(n.Children, want, isDecodedAs)
	case string:
		return n.Is(Quoted) && n.Text == want
	case bool:
		return n.Is(Bare) && n.Text == strconv.FormatBool(want)
	case int64:
		got, err := strconv.ParseInt(n.Text, 0, 64)
		return n.Is(Bare) && err == nil && got == want
	}
	return decoded != nil && n.Is(Bare)
}
