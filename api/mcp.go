package api

import "github.com/go-json-experiment/json/jsontext"

// The types in this file name the known fields of values that MCP servers
// write. Such values pass through as bytes, so they may hold more fields.

// Tool is a tool's definition.
type Tool struct {
	Name         string         `json:"name"`
	Title        string         `json:"title,omitzero"`
	Description  string         `json:"description,omitzero"`
	InputSchema  jsontext.Value `json:"inputSchema,omitzero" doc:"A JSON Schema for the arguments."`
	OutputSchema jsontext.Value `json:"outputSchema,omitzero" doc:"A JSON Schema for structuredContent."`
	Annotations  jsontext.Value `json:"annotations,omitzero" doc:"Hints such as readOnlyHint."`
}

// ToolResult is the result of a call.
type ToolResult struct {
	Content           []Block        `json:"content,omitzero"`
	StructuredContent jsontext.Value `json:"structuredContent,omitzero"`
	IsError           bool           `json:"isError,omitzero"`
}

// Block is one piece of a result.
type Block struct {
	Type     string    `json:"type" doc:"text, image, audio, resource, resource_link, or one of the server's own."`
	Text     string    `json:"text,omitzero"`
	Data     string    `json:"data,omitzero" doc:"An image or audio, in base64."`
	MimeType string    `json:"mimeType,omitzero"`
	URI      string    `json:"uri,omitzero"`
	Resource *Contents `json:"resource,omitzero"`
}

// Resource is the definition of a resource or of a resource template.
type Resource struct {
	URI         string `json:"uri,omitzero"`
	URITemplate string `json:"uriTemplate,omitzero"`
	Name        string `json:"name,omitzero"`
	Description string `json:"description,omitzero"`
	MimeType    string `json:"mimeType,omitzero"`
}

// Contents is one part of a resource.
type Contents struct {
	URI      string `json:"uri,omitzero"`
	MimeType string `json:"mimeType,omitzero"`
	Text     string `json:"text,omitzero"`
	Blob     string `json:"blob,omitzero" doc:"In base64."`
}

// ResourceRead is a resource that was read.
type ResourceRead struct {
	URI      string     `json:"uri"`
	Contents []Contents `json:"contents"`
}

// Prompt is a prompt's definition.
type Prompt struct {
	Name        string           `json:"name"`
	Description string           `json:"description,omitzero"`
	Arguments   []PromptArgument `json:"arguments,omitzero"`
}

// PromptArgument is one argument of a prompt.
type PromptArgument struct {
	Name        string `json:"name"`
	Description string `json:"description,omitzero"`
	Required    bool   `json:"required,omitzero"`
}

// PromptResult is a prompt with its arguments filled in.
type PromptResult struct {
	Description string    `json:"description,omitzero"`
	Messages    []Message `json:"messages"`
}

// Message is one turn of a prompt.
type Message struct {
	Role    string `json:"role"`
	Content Block  `json:"content"`
}
