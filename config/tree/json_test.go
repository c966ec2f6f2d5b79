package tree

import (
	"strings"
	"testing"
)

func TestStandardJSONKeepsValuesAndItsInput(t *testing.T) {
	const text = `{"n":9007199254740993,"u":"a//b",/*c*/"f":[1.10,],} // end`
	input := []byte(text)
	got, err := StandardJSON(input)
	if err != nil || strings.ReplaceAll(string(got), " ", "") != `{"n":9007199254740993,"u":"a//b","f":[1.10]}` {
		t.Errorf("got %s, %v", got, err)
	}
	if string(input) != text {
		t.Errorf("the input is now %s", input)
	}
}
