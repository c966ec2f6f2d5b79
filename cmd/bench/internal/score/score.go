// Package score measures the quality and speed of search on folders of catalogs and labelled queries.
package score

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"mcpgw/gateway/search"
)

const limit = 5 // matches asked for, as in discover

// Main scores each folder that args name, and writes a report to out.
func Main(args []string, out io.Writer) error {
	flags := flag.NewFlagSet("search", flag.ContinueOnError)
	flags.SetOutput(out)
	misses := flags.Bool("misses", false, "list the tuning queries whose first match is wrong")
	rounds := flags.Int("rounds", 5, "index builds to time at each size; 0 skips timing")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() == 0 {
		return errors.New("usage: bench search [-misses] [-rounds N] DIR [DIR...], each with catalog/*.json and perhaps queries.jsonl")
	}
	var sets []set
	var texts []string
	for _, dir := range flags.Args() {
		s, err := load(dir)
		if err != nil {
			return err
		}
		sets = append(sets, s)
		for _, q := range s.queries {
			texts = append(texts, q.Text)
		}
	}
	var report strings.Builder
	for _, s := range sets {
		fmt.Fprintf(&report, "%s: servers %d, tools %d, queries %d\n", s.dir, len(s.servers), s.tools, len(s.queries))
		s.quality(&report, *misses)
		if *rounds > 0 {
			s.speed(&report, texts, 1, *rounds)
			s.speed(&report, texts, 10, *rounds)
		}
	}
	_, err := io.WriteString(out, report.String())
	return err
}

// A set is a folder, ready to index.
type set struct {
	dir     string
	servers []Server
	docs    [][]search.Doc // by server
	tools   int
	queries []Query
}

func load(dir string) (s set, err error) {
	s = set{dir: dir}
	if s.servers, err = LoadCatalog(dir); err != nil {
		return s, err
	}
	for _, server := range s.servers {
		var docs []search.Doc
		for _, raw := range server.Tools {
			var tool struct {
				Name        string         `json:"name"`
				Title       string         `json:"title"`
				Description string         `json:"description"`
				Schema      jsontext.Value `json:"inputSchema"`
			}
			if err := json.Unmarshal(raw, &tool); err != nil {
				return s, fmt.Errorf("%s: a tool of %s: %w", dir, server.Name, err)
			}
			docs = append(docs, search.Doc{Name: tool.Name, Title: tool.Title, Description: tool.Description, Schema: tool.Schema})
			s.tools++
		}
		s.docs = append(s.docs, docs)
	}
	s.queries, err = LoadQueries(dir)
	return s, err
}

// analyze reads the catalog as many times over as copies says.
func (s set) analyze(copies int) []*search.Segment {
	var segments []*search.Segment
	for range copies {
		for i, server := range s.servers {
			segments = append(segments, search.Analyze(server.Name, server.Description, s.docs[i]))
		}
	}
	return segments
}

// A count is the outcome of a group of queries.
type count struct{ queries, first, listed int }

// with adds a query whose first relevant match is at rank, or at -1 if it has none.
func (c count) with(rank int) count {
	c.queries++
	if rank == 0 {
		c.first++
	}
	if rank >= 0 {
		c.listed++
	}
	return c
}

func (s set) quality(report *strings.Builder, misses bool) {
	ix := search.New(s.analyze(1)...)
	counts := map[string]count{}
	for _, q := range s.queries {
		hits := ix.Search(q.Text, limit)
		var names []string
		for _, hit := range hits {
			names = append(names, s.servers[hit.Segment].Name+"/"+s.docs[hit.Segment][hit.Doc].Name)
		}
		rank := slices.IndexFunc(names, func(name string) bool { return slices.Contains(q.Relevant, name) })
		groups := []string{"all", "split tuning"}
		if q.heldOut() {
			groups[1] = "split held-out"
		} else if misses && rank != 0 {
			fmt.Fprintf(report, "  miss %q: want %v, got %v\n", q.Text, q.Relevant, names)
		}
		if q.Kind != "" {
			groups = append(groups, "kind "+q.Kind)
		}
		if len(hits) > 0 {
			groups = append(groups, "top confidence "+band(hits[0].Confidence))
		}
		for _, group := range groups {
			counts[group] = counts[group].with(rank)
		}
	}
	if len(counts) > 0 {
		fmt.Fprintf(report, "  %-26s %7s %6s %6s\n", "", "queries", "hit@1", "hit@5")
	}
	for _, group := range slices.Sorted(maps.Keys(counts)) {
		c := counts[group]
		percent := 100 / float64(c.queries)
		fmt.Fprintf(report, "  %-26s %7d %6.1f %6.1f\n", group, c.queries, percent*float64(c.first), percent*float64(c.listed))
	}
}

func band(confidence float64) string {
	switch {
	case confidence < 0.4:
		return "0 to 0.4"
	case confidence < 0.7:
		return "0.4 to 0.7"
	}
	return "0.7 to 1"
}

// speed reports median times. It asks the queries of every folder, so that a
// catalog that has none of its own can be timed too.
func (s set) speed(report *strings.Builder, queries []string, copies, rounds int) {
	var builds, joins, searches []time.Duration
	var ix *search.Index
	for range rounds {
		runtime.GC()
		start := time.Now()
		segments := s.analyze(copies)
		analyzed := time.Now()
		ix = search.New(segments...)
		builds, joins = append(builds, time.Since(start)), append(joins, time.Since(analyzed))
	}
	fmt.Fprintf(report, "  %d tools: build %v, of which joining %v", copies*s.tools, percentile(builds, 50), percentile(joins, 50))
	for _, query := range queries {
		start := time.Now()
		ix.Search(query, limit)
		searches = append(searches, time.Since(start))
	}
	if searches != nil {
		fmt.Fprintf(report, "; query %v, p99 %v", percentile(searches, 50), percentile(searches, 99))
	}
	report.WriteString("\n")
}

func percentile(times []time.Duration, p int) time.Duration {
	slices.Sort(times)
	return times[len(times)*p/100].Round(time.Microsecond)
}
