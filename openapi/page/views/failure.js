// An error of the gateway, with all that it says about the cause and the cure.

import { h } from "../ui.js";
import { Tree } from "./tree.js";

export function Failure({ error }) {
  const { code, message, suggestion, similar, details } = error;
  const { violations, stderr, data } = details ?? {};
  return h("div.notice", { role: "alert", className: needsLogin(code) ? "warning" : "failure" },
    needsLogin(code) && h("strong", "This server needs a login"),
    message && h("p", message),
    violations && h("ul", violations.map(({ path, message }, i) => h("li", { key: i }, path && h("code", path), ` ${message}`))),
    stderr && h("pre.text", stderr),
    data !== undefined && h(Tree, { value: data }),
    similar && h("p", `Did you mean ${similar.join(", ")}?`),
    suggestion && h("p.advice", suggestion),
    code && h("p.advice", h("code", code)));
}

// ToolFailure introduces a result in which the tool reports its own failure.
export const ToolFailure = () => h("p.quiet", "The tool ran, and reported this failure:");

export const needsLogin = (code) => code === "SERVER_AUTH_REQUIRED";
