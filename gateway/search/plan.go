package search

import (
	"slices"
	"strings"
)

const (
	maxPlan = 8 // actions in a plan
	// A step's tool must fit this well, and nearly as well as the best on any server.
	minStepFit   = 0.25
	minStepShare = 0.7
)

// Plan returns a tool for each action of a query that names several, such as
// "read and write files", in the query's order. It returns nil unless one
// server has a fitting tool for every action.
func (ix *Index) Plan(query string) []Hit {
	steps := ix.vocabulary.steps(clip(query, maxQuery))
	if len(steps) < 2 || len(steps) > maxPlan {
		return nil
	}
	plans := make([][]match, len(ix.segments))
	for i, step := range steps {
		matches := ix.rank(ix.parse(step))
		floor := minStepFit
		for _, m := range matches {
			floor = max(floor, minStepShare*m.fit)
		}
		for _, m := range matches {
			switch plan := plans[m.segment]; {
			case m.fit < floor:
			case len(plan) == i:
				plans[m.segment] = append(plan, m)
			case len(plan) == i+1 && m.fit > plan[i].fit:
				plan[i] = m
			}
		}
	}
	var chosen []match
	for _, plan := range plans {
		if len(plan) == len(steps) && totalFit(plan) > totalFit(chosen) {
			chosen = plan
		}
	}
	// Neighbouring verbs that lead to one tool are one action: "drag and drop".
	chosen = slices.CompactFunc(chosen, func(a, b match) bool { return a.doc == b.doc })
	if len(chosen) < 2 {
		return nil
	}
	hits := make([]Hit, len(chosen))
	for i, m := range chosen {
		hits[i] = m.hit()
	}
	return hits
}

func totalFit(plan []match) (sum float64) {
	for _, m := range plan {
		sum += m.fit
	}
	return sum
}

// steps splits a query before each verb that follows a conjunction or a comma.
// A verb without an object borrows its neighbour's: the next in "read and
// write files", and the previous in "find the issue and close it".
func (v *vocabulary) steps(query string) []string {
	type clause struct{ verb, object string }
	var clauses []clause
	boundary, quoted := true, false
	for field := range strings.FieldsSeq(query) {
		word := squash(field)
		quoted = quoted || opensQuote(field)
		switch {
		case !quoted && (word == "and" || word == "then" || field == "&"):
			boundary = true
		case !quoted && v.stop[word] && boundary:
		case !quoted && (boundary || clauses == nil) && v.actions[stem(word)] != unknown && (!strings.HasSuffix(word, "s") || strings.HasSuffix(word, "ss")):
			clauses, boundary = append(clauses, clause{verb: field}), false
		case clauses != nil:
			clauses[len(clauses)-1].object += " " + field
			boundary = false
		}
		quoted = quoted && !closesQuote(field)
		boundary = boundary || !quoted && strings.ContainsAny(field[len(field)-1:], ",;.")
	}
	steps := make([]string, len(clauses))
	for i := len(clauses) - 2; i >= 0; i-- {
		if clauses[i].object == "" {
			clauses[i].object = clauses[i+1].object
		}
	}
	for i, c := range clauses {
		if i > 0 && !slices.ContainsFunc(strings.Fields(c.object), func(field string) bool { return !v.stop[squash(field)] }) {
			clauses[i].object += clauses[i-1].object
		}
		steps[i] = c.verb + clauses[i].object
	}
	return steps
}

func opensQuote(field string) bool  { return strings.IndexAny(field, `"'“‘`) == 0 }
func closesQuote(field string) bool { return strings.ContainsAny(field[1:], `"'”’`) }
