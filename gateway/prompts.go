package gateway

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"mcpgw/api"
	"mcpgw/gateway/upstream"
)

// prompts returns those of a catalog's prompts that the target's key may use.
func (t target) prompts(ctx context.Context, cat *catalog) (*listing, error) {
	switch {
	case t.key.toolsOnly():
		return listingOf(nil), nil
	case cat.Prompts != nil:
		return cat.prompts(), nil
	}
	t.binding.startToList()
	list, err := t.binding.pool.List(ctx, upstream.Prompts)
	return t.backend.newListing(list.Items), err
}

func (t target) prompt(ctx context.Context, name string) (*entry, error) {
	cat, err := t.binding.listed(ctx)
	if err != nil {
		return nil, err
	}
	prompts, err := t.prompts(ctx, cat)
	if err == nil && prompts.byID[name] == nil {
		if newer := t.binding.missed(ctx); newer != nil {
			prompts, err = t.prompts(ctx, newer)
		}
	}
	if err != nil {
		return nil, err
	}
	if prompt := prompts.byID[name]; prompt != nil {
		return prompt, nil
	}
	return nil, api.Errorf(api.PromptNotFound, "Prompt '%.200s' not found on server '%s'", name, t.Name).Near(prompts.similar(t.server, name))
}

// ListPrompts lists a server's prompts.
func (g *Gateway) ListPrompts(ctx context.Context, c *Caller, in *api.Input) (api.Reply, error) {
	return g.with(ctx, c, in, func(ctx context.Context, t target) (api.Reply, error) {
		cat, err := t.binding.listed(ctx)
		if err != nil {
			return api.Reply{}, err
		}
		prompts, err := t.prompts(ctx, cat)
		if err != nil {
			return api.Reply{}, err
		}
		return api.Reply{Data: prompts.at(in.Level), Notes: t.notes(cat)}, nil
	})
}

// GetPromptSchema returns a prompt's definition.
func (g *Gateway) GetPromptSchema(ctx context.Context, c *Caller, in *api.Input) (api.Reply, error) {
	return g.with(ctx, c, in, func(ctx context.Context, t target) (api.Reply, error) {
		prompt, err := t.prompt(ctx, in.Prompt)
		if err != nil {
			return api.Reply{}, err
		}
		return api.Reply{Data: prompt.raw}, nil
	})
}

// GetPrompt fills in a prompt.
func (g *Gateway) GetPrompt(ctx context.Context, c *Caller, in *api.Input) (api.Reply, error) {
	return g.with(ctx, c, in, func(ctx context.Context, t target) (api.Reply, error) {
		prompt, err := t.prompt(ctx, in.Prompt)
		if err != nil {
			return api.Reply{}, err
		}
		if violations := checkPromptArgs(prompt, in.Args); violations != nil {
			return api.Reply{}, api.Invalid(api.ValidationError, violations...)
		}
		return g.request(ctx, c, t, &upstream.Request{Method: upstream.GetPrompt, Name: in.Prompt, Args: in.Args})
	})
}

func checkPromptArgs(prompt *entry, args jsontext.Value) (violations []api.Violation) {
	refuse := func(name, message string) {
		violations = append(violations, api.Violation{Path: string(jsontext.Pointer("").AppendToken(name)), Message: message})
	}
	for _, arg := range api.Members(api.Member(prompt.raw, "arguments")) {
		if name := api.Text(api.Member(arg, "name")); string(api.Member(arg, "required")) == "true" && api.Member(args, name) == nil {
			refuse(name, "is required")
		}
	}
	for name, value := range api.Members(args) {
		if value.Kind() != '"' {
			refuse(name, "must be a string, as every argument of a prompt is")
		}
	}
	return violations
}
