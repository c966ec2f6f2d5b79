package search

import (
	"slices"
	"strings"
)

const (
	maxPlan = 8 // actions in a plan
	// A step's tool must fit this well, and nearly as well as the best on any server.
	minStepFit   = 0.6
	minStepShare = 0.7
)

// Plan returns a tool for each action of a query that names several, such as
// "read and write files", in the query's order. It returns nil unless one
// server has a fitting tool for every action. A tool that may destroy something
// fits only an action that asks for just that.
func (ix *Index) Plan(query string) []Hit {
	steps := ix.vocabulary.steps(clip(query, maxQuery))
	if len(steps) < 2 {
		return nil
	}
	plans := make([][]match, len(ix.segments))
	for i, step := range steps {
		q := ix.parse(step.verb + step.object)
		if step.borrowed { // the plural in "read and write files" asks for no bulk tool
			q.many = ix.vocabulary.many[lettersOf(step.verb)]
		}
		matches := ix.rank(q)
		floor := minStepFit
		for m := range matches {
			floor = max(floor, minStepShare*m.fit)
		}
		for m := range matches {
			switch plan := plans[m.segment]; {
			case m.fit < floor || !ix.vocabulary.asksFor(step, ix.segments[m.segment].docs[m.doc].hazard):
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

// A step is one action of a query.
type step struct {
	verb, object string
	borrowed     bool // the object comes from the step before or after
}

// steps splits a query before each verb that follows a conjunction or a comma.
// A verb without an object borrows one: the next in "read and write files",
// and the previous in "find the issue and close it". A query that says what
// not to do has no steps, because how far a negation reaches is too easily misread.
func (v *vocabulary) steps(query string) []step {
	var steps []step
	boundary := true
	for field, role := range v.fields(query) {
		word := lettersOf(field)
		quoted := role == quotation || role == dictated
		switch {
		case !quoted && v.negations[word]:
			return nil
		case !quoted && (word == "and" || word == "then" || field == "&"):
			boundary = true
		case !quoted && v.stop[word] && (boundary || steps == nil):
		case !quoted && (boundary || steps == nil) && v.actions[word] != unknown:
			steps, boundary = append(steps, step{verb: field}), false
		case steps != nil:
			steps[len(steps)-1].object += " " + field
			boundary = false
		}
		boundary = boundary || strings.ContainsAny(field[len(field)-1:], ",;.")
	}
	if len(steps) > maxPlan {
		return nil
	}
	for i := len(steps) - 2; i >= 0; i-- {
		if steps[i].object == "" {
			steps[i].object, steps[i].borrowed = steps[i+1].object, true
		}
	}
	for i := 1; i < len(steps); i++ {
		if !slices.ContainsFunc(strings.Fields(steps[i].object), func(field string) bool { return !v.stop[lettersOf(field)] }) {
			steps[i].object, steps[i].borrowed = steps[i-1].object, true
		}
	}
	return steps
}
