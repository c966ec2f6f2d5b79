package calls

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"mcpgw/api"
	"mcpgw/gateway/jq"
)

const (
	// maxDerived bounds a step's argsFrom, each of which copies the arguments and runs jq.
	maxDerived = 64
	// maxViolations bounds the faults that one refusal lists.
	maxViolations = 200
)

// readSteps decodes the steps, and reports every fault that needs no server to find.
func readSteps(in *api.Input, maxBatch int) ([]api.Step, error) {
	var steps []api.Step
	var violations []api.Violation
	outputVars := map[string]bool{}
	refuse := func(field, format string, args ...any) {
		if len(violations) < maxViolations {
			violations = append(violations, api.Violation{Path: fmt.Sprintf("operations/%d%.200s", len(steps), field), Message: fmt.Sprintf(format, args...)})
		}
	}
	for _, raw := range api.Members(in.Steps) {
		if len(steps) == maxBatch {
			return nil, api.Errorf(api.RequestTooLarge, "A batch has at most %d steps (maxBatch)", maxBatch)
		}
		step := readStep(raw, refuse)
		if step.OutputVar != "" && outputVars[step.OutputVar] {
			refuse("/outputVar", "is used by an earlier step")
		}
		outputVars[step.OutputVar] = true
		step.Server = cmp.Or(step.Server, in.Server)
		steps = append(steps, step)
	}
	if len(steps) == 0 {
		violations = append(violations, api.Violation{Path: "operations", Message: "must have at least one step"})
	}
	if violations != nil {
		return nil, api.Invalid(api.ValidationError, violations...)
	}
	return steps, nil
}

func readStep(raw jsontext.Value, refuse func(field, format string, args ...any)) (step api.Step) {
	if raw.Kind() != '{' {
		refuse("", "must be an object")
		return step
	}
	for name, value := range api.Members(raw) {
		// is reports whether the value is of this kind. Null stands for a member that is left out.
		is := func(kind jsontext.Kind, want string) bool {
			if value.Kind() != kind && value.Kind() != 'n' {
				refuse("/"+name, "must be %s", want)
			}
			return value.Kind() == kind
		}
		text := func() string {
			if is('"', "a string") {
				return api.Text(value)
			}
			return ""
		}
		switch name {
		case "server":
			step.Server = text()
		case "tool":
			step.Tool = text()
		case "outputVar":
			step.OutputVar = text()
		case "args":
			if is('{', "a JSON object") {
				step.Args = value
			}
		case "argsFrom":
			var argsFrom map[string]string
			if json.Unmarshal(value, &argsFrom) != nil {
				refuse("/argsFrom", "must be an object of jq expressions")
			}
			step.ArgsFrom = argsFrom
		default:
			refuse("/"+name, "is not one of server, tool, args, argsFrom and outputVar")
		}
	}
	if step.Tool == "" {
		refuse("/tool", "is required")
	}
	if len(step.ArgsFrom) > maxDerived {
		refuse("/argsFrom", "must have at most %d arguments", maxDerived)
		return step
	}
	for _, name := range slices.Sorted(maps.Keys(step.ArgsFrom)) {
		if err := jq.Check(step.ArgsFrom[name]); err != nil {
			refuse("/argsFrom/"+name, "%v", err)
		} else if api.Member(step.Args, name) != nil {
			refuse("/argsFrom/"+name, "is in args too")
		}
	}
	return step
}
