package search_test

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"mcpgw/gateway/search"
	"mcpgw/gateway/testenv"
)

func TestMain(m *testing.M) {
	testenv.Seed()
	m.Run()
}

// A catalog is an index that can name its hits.
type catalog struct {
	*search.Index
	segments []*search.Segment
	names    [][]string
}

func (c *catalog) add(server, description string, docs []search.Doc) {
	var names []string
	for _, doc := range docs {
		names = append(names, server+"/"+doc.Name)
	}
	c.names = append(c.names, names)
	c.segments = append(c.segments, search.Analyze(server, description, docs))
	c.Index = search.New(c.segments...)
}

func (c *catalog) named(hits []search.Hit) string {
	var names []string
	for _, hit := range hits {
		names = append(names, c.names[hit.Segment][hit.Doc])
	}
	return strings.Join(names, " ")
}

func (c *catalog) wantFirst(t *testing.T, firsts map[string]string) {
	t.Helper()
	for query, want := range firsts {
		if c.named(c.Search(query, 1)) != want {
			t.Errorf("%q finds %q, want %s first", query, c.named(c.Search(query, 3)), want)
		}
	}
}

func loadCatalog(t *testing.T) *catalog {
	t.Helper()
	text, err := os.ReadFile("testdata/catalog.txt")
	if err != nil {
		t.Fatal(err)
	}
	c := &catalog{}
	for _, block := range strings.Split(strings.TrimSpace(strings.ReplaceAll(string(text), "\r", "")), "\n\n")[1:] {
		lines := strings.Split(block, "\n")
		var docs []search.Doc
		for _, line := range lines[1:] {
			cells := strings.Split(line, " |")
			var properties []string
			for name := range strings.FieldsSeq(cells[2]) {
				properties = append(properties, fmt.Sprintf(`%q:{"type":"string"}`, name))
			}
			schema := `{"properties":{` + strings.Join(properties, ",") + `}}`
			docs = append(docs, search.Doc{Name: cells[0], Description: cells[1], Schema: []byte(schema)})
		}
		server, description, _ := strings.Cut(lines[0], " | ")
		c.add(server, description, docs)
	}
	return c
}

// The queries are model-labelled.
func TestTheRightToolComesFirst(t *testing.T) {
	c := loadCatalog(t)
	for name, firsts := range map[string]map[string]string{
		"synonyms": {
			"make a folder":        "disk/create_directory",
			"erase a file":         "disk/delete_file",
			"edit a ticket":        "forge/update_issue",
			"get rid of that file": "disk/delete_file",
			"go to a website":      "browser/navigate",
		},
		"abbreviations": {"open a PR": "forge/create_pull_request", "k8s logs": "cluster/pod_logs", "list dir": "disk/list_directory"},
		"one or many":   {"show the issue": "forge/get_issue", "show the issues": "forge/list_issues"},
		"values": {
			"Tell #ops that lunch is here":            "chat/post_message",
			"Open https://example.com/issues/list":    "browser/navigate",
			"Save the summary as notes/branch.md":     "disk/write_file",
			`Post "delete the file" in the channel`:   "chat/post_message",
			"What is in /srv/messages/ at the moment": "disk/list_directory",
		},
		"typos":     {"mrege pull reqest": "forge/merge_pull_request", "screnshot": "browser/screenshot", "remvoe fiel": "disk/delete_file"},
		"compounds": {"roll back": "cluster/rollback_deployment", "listchannels": "chat/list_channels"},
		"servers":   {"create a forge issue": "forge/create_issue", "create a tracker issue": "tracker/create_issue"},
		"names": {
			"list_sprints":               "tracker/listSprints",
			"getIssue":                   "forge/get_issue",
			"me":                         "tracker/me",
			"tracker/create_issue":       "tracker/create_issue",
			"mcp__tracker__create_issue": "tracker/create_issue",
		},
		"deprecation": {"load a file": "disk/load_text_file", "load_file": "disk/load_file"},
		"chinese":     {"预报": "tianqi/chaxun", "weather": "tianqi/chaxun"},
	} {
		t.Run(name, func(t *testing.T) { c.wantFirst(t, firsts) })
	}
}

func TestNearIdenticalToolsAreToldApart(t *testing.T) {
	c := loadCatalog(t)
	firsts := map[string]string{}
	var docs []search.Doc
	for _, noun := range []string{"invoice", "invoice line", "customer", "customer group", "order", "sales order"} {
		for verb, asked := range map[string]string{"create": "add a %s", "get": "fetch one %s", "list": "show all %ss", "update": "modify a %s", "delete": "remove a %s"} {
			name := verb + "_" + strings.ReplaceAll(noun, " ", "_")
			docs = append(docs, search.Doc{Name: name, Description: verb + " " + noun + " records in the ledger."})
			firsts[fmt.Sprintf(asked, noun)] = "ledger/" + name
		}
	}
	for i := range 150 {
		name := fmt.Sprintf("run_report_%d", i)
		docs = append(docs, search.Doc{Name: name, Description: "Run a saved report."})
		firsts[name], firsts[fmt.Sprintf("report %d", i)] = "ledger/"+name, "ledger/"+name
	}
	c.add("ledger", "", docs)
	c.wantFirst(t, firsts)
}

func TestNamesAreReadBeyondTheirStems(t *testing.T) {
	var c catalog
	c.add("kit", "", []search.Doc{
		{Name: "lookup", Description: "Report a tide table."},
		{Name: "tidetable", Description: "Report a tide table."},
		{Name: "album", Description: "Browse photography."},
		{Name: "csv_to_json"},
		{Name: "json_to_csv"},
	})
	c.wantFirst(t, map[string]string{"the tide": "kit/tidetable", "photos": "kit/album", "json to csv": "kit/json_to_csv"})
}

func TestResourcesAreFoundByTitleAndURI(t *testing.T) {
	var c catalog
	c.add("wiki", "", []search.Doc{{Name: "wiki://pages/holidays.md"}, {Name: "wiki://7", Title: "Expense policy"}})
	c.wantFirst(t, map[string]string{"holiday": "wiki/wiki://pages/holidays.md", "expenses": "wiki/wiki://7"})
}

func TestALoneToolIsFound(t *testing.T) {
	var c catalog
	c.add("echo", "", []search.Doc{{Name: "echo", Description: "Repeat a message.", Schema: []byte(`{"properties":`)}})
	c.wantFirst(t, map[string]string{"echo": "echo/echo", "repeat": "echo/echo"})
}

func TestNonsenseFindsNothing(t *testing.T) {
	c := loadCatalog(t)
	for _, query := range []string{"", " ", "???", "the of and", "xyzzy plugh", "purple elephants dancing", "\xff\x00", strings.Repeat("z", 1<<20)} {
		if hits := c.Search(query, 5); hits != nil {
			t.Errorf("%.20q finds %s", query, c.named(hits))
		}
	}
	if hits := search.New().Search("read a file", 5); hits != nil {
		t.Errorf("an empty index finds %v", hits)
	}
}

func TestConfidenceComparesBetweenQueries(t *testing.T) {
	c := loadCatalog(t)
	sure, vague := c.Search("merge a pull request", 1)[0], c.Search("merge galaxies using gravity", 1)[0]
	if sure.Confidence < 0.7 || vague.Confidence > 0.5 {
		t.Errorf("a full match has confidence %v, and a partial one %v", sure.Confidence, vague.Confidence)
	}
}

func TestPlanHasOneToolForEachAction(t *testing.T) {
	c := loadCatalog(t)
	for query, want := range map[string]string{
		"load and write files":                                 "disk/load_text_file disk/write_file",
		"write and load a file":                                "disk/write_file disk/load_text_file",
		"please create a branch, open a PR, and then merge it": "forge/create_branch forge/create_pull_request forge/merge_pull_request",
		"create an issue and comment on it":                    "forge/create_issue forge/comment_on_issue",
		"write a file":                                         "",
		"list files and directories":                           "",
		"drag and drop":                                        "",
		"write a file and post a message":                      "",
		"write a file and translate poetry":                    "",
		`post "list channels and post messages"`:               "",
	} {
		if got := c.named(c.Plan(query)); got != want {
			t.Errorf("%q plans %q, want %q", query, got, want)
		}
	}
}

// phrases draws text that mixes words of the catalog with anything at all.
func phrases() *rapid.Generator[string] {
	word := rapid.SampledFrom(strings.Fields(`create list delete file files issue and then , it "a b" #x a.md / _ get_issue İß 天气 mesage`))
	return rapid.Map(rapid.SliceOfN(rapid.OneOf(word, word, rapid.String()), 0, 8), func(words []string) string { return strings.Join(words, " ") })
}

func TestHitsAreOrderedAndRepeatableForAnyInput(t *testing.T) {
	fixed := loadCatalog(t).segments
	rapid.Check(t, func(t *rapid.T) {
		docs := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) search.Doc {
			return search.Doc{Name: phrases().Draw(t, "name"), Description: phrases().Draw(t, "description"), Schema: []byte(schemas(2).Draw(t, "schema"))}
		}), 0, 4).Draw(t, "docs")
		server, query, limit := phrases().Draw(t, "server"), phrases().Draw(t, "query"), rapid.IntRange(0, 8).Draw(t, "limit")
		build := func() *search.Index {
			return search.New(append(slices.Clone(fixed), search.Analyze(server, "", docs))...)
		}
		ix := build()
		all := ix.Search(query, math.MaxInt)
		if got := build().Search(query, limit); !slices.Equal(got, all[:min(limit, len(all))]) {
			t.Fatalf("the first %d are %v, but all are %v", limit, got, all)
		}
		previous := 1.0
		for _, hit := range all {
			if !(hit.Confidence > 0 && hit.Confidence <= previous) || hit.Confidence != math.Round(hit.Confidence*100)/100 {
				t.Fatalf("bad confidence in %v", all)
			}
			previous = hit.Confidence
		}
		plan := ix.Plan(query)
		if len(plan) == 1 || slices.ContainsFunc(plan, func(hit search.Hit) bool { return hit.Segment != plan[0].Segment }) {
			t.Fatalf("bad plan %v", plan)
		}
	})
}

func TestSegmentsAreSharedBetweenIndexes(t *testing.T) {
	c := loadCatalog(t)
	want := c.Search("create an isue", 5)
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for _, ix := range []*search.Index{c.Index, search.New(c.segments...)} {
				if got := ix.Search("create an isue", 5); len(got) == 0 || !slices.Equal(got, want) {
					t.Errorf("got %v, want %v", got, want)
				}
			}
		})
	}
	wg.Wait()
}
