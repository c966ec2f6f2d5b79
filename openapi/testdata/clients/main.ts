// This compiles only if the types that openapi-typescript writes beside it are exact.
import type { operations as compact } from "./compact";
import type { components, operations as gateway } from "./gateway";
import type { operations as tools } from "./tools";

type Body<T extends { requestBody: { content: { "application/json": unknown } } }> = T["requestBody"]["content"]["application/json"];

export const add: Body<tools["demo_add"]> = { a: 1, b: 2 };
// @ts-expect-error: b is a number
export const mistyped: Body<tools["demo_add"]> = { a: 1, b: "2" };

export const exec: Body<gateway["exec"]> = { tool: "echo", args: { message: "hello" }, wait: "20s" };
// @ts-expect-error: tool is required
export const incomplete: Body<compact["exec"]> = { server: "demo" };

export const code: components["schemas"]["Error"]["code"] = "TOOL_NOT_FOUND";
// @ts-expect-error: the set of codes is closed
export const invented: components["schemas"]["Error"]["code"] = "OOPS";
