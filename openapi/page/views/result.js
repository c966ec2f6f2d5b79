// An answer that has ended: how it went, its time and tokens, and its content or envelope.

import { count, duration } from "../format.js";
import { parse, pretty } from "../json.js";
import { fragment, h, useState } from "../ui.js";
import { Content } from "./content.js";
import { Failure, ToolFailure } from "./failure.js";
import { Badge, Choice, Text } from "./parts.js";

const restartNote = "A server was restarted before this call, so what it kept in memory is gone.";

// took is in milliseconds, and left out if it is not known.
export function Result({ answer, took }) {
  const [view, setView] = useState("Result");
  const { data, metadata, error, raw } = answer;
  const [kind, verdict] = badgeOf(error);
  const figures = [took !== undefined && duration(took), data !== undefined && metadata && `about ${count(metadata.tokensEstimate, "token")}`];
  return h("div.result",
    h("div.toolbar",
      h("span", { role: "status" }, h(Badge, { kind }, verdict), h("span.figures", figures.filter(Boolean).join(" · "))),
      raw && h(Choice, { label: "Show", options: ["Result", "Raw"], value: view, onChange: setView })),
    view === "Raw" && raw ? h(Text, { text: pretty(parse(raw)) }) : h(Readable, answer));
}

function badgeOf(error) {
  if (!error) return ["succeeded", "Succeeded"];
  return error.code === "OPERATION_CANCELLED" ? ["cancelled", "Cancelled"] : ["failed", "Failed"];
}

function Readable({ data, metadata = {}, error }) {
  const notes = [metadata.restarted && restartNote, metadata.questionError, metadata.jqError, metadata.storeError].filter(Boolean);
  return fragment(
    error && h(Ending, { error, hasData: data !== undefined }),
    notes.map((note) => h("p.notice.warning", { key: note }, note)),
    data !== undefined && h(Content, { data, server: metadata.server }));
}

function Ending({ error, hasData }) {
  if (error.code === "OPERATION_CANCELLED") return h("p", error.sent ? "The call was cancelled, and the server was told to stop." : "The call was cancelled before it was sent.");
  if (error.code === "TOOL_EXECUTION_FAILED" && hasData) return h(ToolFailure);
  return h(Failure, { error });
}
