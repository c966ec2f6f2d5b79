package config

import (
	"testing"

	"pgregory.net/rapid"

	"mcpgw/config/tree"
)

func TestGlobsAfterAPrefixMatchTheSameTools(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		glob := rapid.StringMatching(`[ab_*?]{0,6}`).Draw(t, "glob")
		prefix, tool := rapid.StringMatching(`[ab]{1,2}_`).Draw(t, "prefix"), rapid.StringMatching(`[ab_]{1,3}`).Draw(t, "tool")
		if globs := Globs(globsAfter(glob, prefix)); globs.Match(tool) != match(glob, prefix+tool) {
			t.Fatalf("got %q", globs)
		}
	})
}

func TestToolRulesNeverAllowWhatTheLastRuleDenies(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rules := toolRules{translation: translation{reader: new(reader)}}
		tool, allowed := rapid.StringMatching(`[ab]{1,3}`).Draw(t, "tool"), true
		for _, glob := range rapid.SliceOfN(rapid.StringMatching(`[ab*?]{1,3}`), 1, 5).Draw(t, "globs") {
			allow := rapid.Bool().Draw(t, "allow")
			rules.set(new(tree.Node), allow, glob)
			if match(glob, tool) {
				allowed = allow
			}
		}
		if !allowed && rules.allowed.Allows(tool) && !rules.denied.Match(tool) {
			t.Fatalf("allowed %q, denied %q", rules.allowed, rules.denied)
		}
	})
}
