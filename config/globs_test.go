package config

import (
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestGlobsAgreeWithRegexp(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pattern := rapid.StringMatching(`[aï/.*?[]{0,5}`).Draw(t, "pattern")
		name := rapid.StringMatching(`[aï/.*[]{0,5}`).Draw(t, "name")
		expr := strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(pattern))
		if want := regexp.MustCompile("^" + expr + "$").MatchString(name); (Globs{"none", pattern}).Match(name) != want {
			t.Fatalf("want %t", want)
		}
	})
}

func TestNilAllowsAllAndEmptyNone(t *testing.T) {
	if !Globs(nil).Allows("a") || Globs(nil).Match("a") || (Globs{}).Allows("a") {
		t.Error("nil and empty lists are mixed up")
	}
}
