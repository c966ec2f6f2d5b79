package mcpserver

import (
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"mcpgw/api"
)

// valuesOf turns a tool's arguments into its operation's values. It refuses what
// values cannot carry to the gateway, in the gateway's words.
func valuesOf(op *api.Operation, arguments jsontext.Value) (api.Values, error) {
	if kind := arguments.Kind(); len(arguments) > 0 && kind != '{' && kind != 'n' {
		return nil, api.Errorf(api.ValidationError, "Invalid input: the arguments must be a JSON object")
	}
	const maxViolations = 100
	values, seen := api.Values{}, make(map[string]bool, 8)
	var violations []api.Violation
	refuse := func(name, message string) {
		if len(violations) < maxViolations {
			violations = append(violations, api.Violation{Path: name, Message: message})
		}
	}
	for name, value := range api.Members(arguments) {
		p := op.Param(name)
		switch {
		case p == nil || p.RESTOnly:
			refuse(name, api.UnknownParam(paramNames(op)))
			continue
		case seen[name]:
			refuse(name, "is given more than once")
		case value.Kind() == 'n' && p.Required:
			refuse(name, "is required")
		case value.Kind() != 'n':
			text, err := paramText(p, value)
			if err != nil {
				refuse(name, err.Error())
			}
			values[name] = text
		}
		seen[name] = true
	}
	for _, p := range op.Params {
		if p.Required && !seen[p.Name] {
			refuse(p.Name, "is required")
		}
	}
	if violations != nil {
		return values, api.Invalid(api.ValidationError, violations...).Suggest(op.Help())
	}
	return values, nil
}

// capEnvelope gives a result in JSON the limit on its size that text has by default.
func capEnvelope(op *api.Operation, values api.Values) {
	// A page alone keeps the size that the result was paged with.
	if op.Param("maxTokens") != nil && values["maxTokens"] == "" && values["page"] == "" {
		values["maxTokens"] = strconv.Itoa(api.DefaultMaxTokens)
	}
	if op.Param("keepMedia") != nil {
		values["keepMedia"] = "true"
	}
}

// paramText returns a parameter's text, which the gateway checks. Models often put an object
// or an array into a string, which can mean nothing else where the schema wants one.
func paramText(p *api.Param, v jsontext.Value) (string, error) {
	if p.Kind.IsJSON() && v.Kind() == '"' {
		return api.Text(v), nil
	}
	return p.Text(v)
}

func paramNames(op *api.Operation) (names []string) {
	for _, p := range op.Params {
		if !p.RESTOnly {
			names = append(names, p.Name)
		}
	}
	return names
}
