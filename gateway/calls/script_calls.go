package calls

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"mcpgw/api"
)

const (
	// maxGroups is how many groups of calls name their tool.
	maxGroups = 20
	// maxRanges is how many runs of numbers a group lists.
	maxRanges = 20
)

// outcomes are in the order in which their reader needs them.
var outcomes = []api.CallOutcome{api.OutcomeMayHaveRun, api.OutcomeFailed, api.OutcomeSucceeded, api.OutcomeNotSent}

// scriptCalls are a script's calls, in the order in which it made them.
type scriptCalls []*scriptCall

type scriptCall struct {
	server, tool string
	outcome      api.CallOutcome
	code         api.Code
}

func (c *scriptCall) end(err *api.Error) {
	switch {
	case err == nil:
		c.outcome = api.OutcomeSucceeded
	case !err.Sent:
		c.outcome, c.code = api.OutcomeNotSent, err.Code
	case err.Code == api.ToolExecutionFailed:
		c.outcome, c.code = api.OutcomeFailed, err.Code
	default:
		c.outcome, c.code = api.OutcomeMayHaveRun, err.Code
	}
}

func (a scriptCalls) sent() bool {
	return slices.ContainsFunc(a, func(c *scriptCall) bool { return c.outcome != api.OutcomeNotSent })
}

// summary counts the calls by outcome, and those that never left the script's queue.
func (a scriptCalls) summary(queued int) string {
	counts := map[api.CallOutcome]int{}
	for _, c := range a {
		counts[c.outcome]++
	}
	var parts []string
	for _, outcome := range outcomes {
		if counts[outcome] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[outcome], outcome))
		}
	}
	if queued > 0 {
		parts = append(parts, fmt.Sprintf("%d more never started", queued))
	}
	if parts == nil {
		return "It made no call"
	}
	return "Calls: " + strings.Join(parts, ", ")
}

// groups puts each call into one group. It stays short however many calls there are.
func (a scriptCalls) groups() (groups []api.CallGroup) {
	var order []scriptCall
	numbers := map[scriptCall][]int{}
	for _, outcome := range outcomes {
		for i, c := range a {
			if c.outcome != outcome {
				continue
			}
			like := *c
			if numbers[like] == nil && len(order) >= maxGroups {
				like = scriptCall{outcome: outcome}
			}
			if numbers[like] == nil {
				order = append(order, like)
			}
			numbers[like] = append(numbers[like], i+1)
		}
	}
	for _, c := range order {
		groups = append(groups, api.CallGroup{Server: c.server, Tool: c.tool, Outcome: c.outcome, Code: c.code, Count: len(numbers[c]), Numbers: ranges(numbers[c])})
	}
	return groups
}

// ranges writes rising numbers as 1-3,7.
func ranges(numbers []int) string {
	var parts []string
	for len(numbers) > 0 && len(parts) < maxRanges {
		n := 1
		for n < len(numbers) && numbers[n] == numbers[0]+n {
			n++
		}
		part := strconv.Itoa(numbers[0])
		if n > 1 {
			part += "-" + strconv.Itoa(numbers[n-1])
		}
		parts, numbers = append(parts, part), numbers[n:]
	}
	if len(numbers) > 0 {
		parts = append(parts, "…")
	}
	return strings.Join(parts, ",")
}

// clip bounds a name that a script gave, which need not be the name of anything.
func clip(name string) string {
	const longest = 200
	return strings.Clone(api.Head(name, longest))
}
