// One call: who made it, what it sent, and what came back.

import { clock, duration } from "../format.js";
import { isObject, parseStart, pretty } from "../json.js";
import { isUnderway, recentCalls } from "../state/calls.js";
import { path } from "../state/gateway.js";
import { useAnswer } from "../state/live.js";
import { useRun } from "../state/runs.js";
import { fragment, h, useRef, useSignal } from "../ui.js";
import { CallRow, callerOf, nameOf, stepsByParent, verdictOf } from "./calls.js";
import { Content } from "./content.js";
import { Failure, ToolFailure } from "./failure.js";
import { groups } from "./group.js";
import { Badge, Heading, Link, Loading, Text } from "./parts.js";
import { Run } from "./run.js";
import { Tree } from "./tree.js";

const allCalls = { label: "Calls", to: { view: "calls" } };

// The place names the call by its entry, or by the id under which it is stored.
export function CallView({ place }) {
  const calls = useSignal(recentCalls);
  const listed = calls.find((call) => (place.entry ? call.entry === place.entry : call.id === place.call));
  const entry = place.entry ?? listed?.entry;
  const record = useAnswer(entry && path`calls?level=full&entry=${entry}`, listed?.state);
  const kept = useRef(); // a call that the gateway forgets while it is being read stays on the page
  kept.current = record?.data?.[0] ?? kept.current;
  const call = kept.current && listed && isUnderway(kept.current) ? { ...kept.current, executionTime: listed.executionTime } : kept.current;
  const id = place.call ?? call?.id;
  const stored = useRun(id, { stored: true });
  // The store has the whole result, and the record only its start.
  const showsStored = id && !(call && stored?.error?.code === "CALL_NOT_FOUND");
  const answer = h("section.card.answer", { "aria-label": "Answer" },
    showsStored ? (stored ? h(Run, { id, answer: stored }) : h(Loading)) : call && h(Outcome, { call }));

  if (!call) return fragment(h(Heading, { title: id ?? "Call", parent: allCalls }), id ? answer : h(Missing, { record }));
  const steps = stepsByParent(calls).get(entry);
  return fragment(
    h(Heading, { title: nameOf(call) || "Call", parent: allCalls }),
    h("p.quiet.facts", "Key ", h(Link, { to: { view: "calls", key: callerOf({ key: call.key }) } }, callerOf(call)), ` at ${clock(call.startedAt)}`,
      call.parent && fragment(", as a step of ", h(Link, { to: { entry: call.parent } }, "a batch or script")),
      id && fragment(", stored as ", h("code", id))),
    h("div.bench", h(Arguments, { call }), answer),
    steps && h("section", { "aria-label": "Steps" },
      h("h2", "Steps", h("span.quiet", ` ${steps.length}`)),
      h("ul.card.rows.calls", steps.map((step) => h(CallRow, { key: step.entry, call: step })))));
}

function Missing({ record }) {
  if (!record) return h(Loading);
  if (record.error) return h(Failure, { error: record.error });
  return h("p.notice", { role: "status" }, "The gateway has no record of this call that this key may see. It keeps the last 1,000, until it stops.");
}

function Arguments({ call }) {
  const { server, tool, args, argsCut, argsMasked, withheld } = call;
  const group = Object.keys(groups).find((name) => tool === `(${name})`);
  const bench = group ? { view: group } : server && tool && { server, tool };
  const again = {
    ...bench,
    // A batch's own server is part of its body.
    args: isObject(args) ? pretty(group && server ? { server, ...args } : args) : args,
    altered: [argsCut && "cut", argsMasked && "masked"].filter(Boolean).join(" and ") || undefined,
  };
  return h("section.card.arguments", { "aria-label": "Arguments" },
    h("div.toolbar", h("h2", "Arguments"), bench && h(Link, { to: again, className: "button primary" }, withheld ? "Open the tool" : "Edit and run again")),
    withheld ? h(Withheld) : h(Excerpt, { value: args, cut: argsCut, masked: argsMasked, draw: (value) => h(Tree, { value }) }));
}

function Outcome({ call }) {
  const { server, state, error: code, message, result, resultCut, resultMasked, withheld } = call;
  // A tool's own failure is in its result, which the message only repeats.
  const resultTells = code === "TOOL_EXECUTION_FAILED" && result !== undefined;
  return h("div.result",
    h("div.toolbar", h("span", { role: "status" }, h(Badge, { kind: `${state} verdict` }, verdictOf(call)), h("span.figures", duration(call.executionTime)))),
    isUnderway(call) && h("p.quiet", "Its result appears here when it ends."),
    verdictOf(call) === "refused" && h("p.quiet", "Nothing reached the server."),
    resultTells ? h(ToolFailure) : code && h(Failure, { error: { code, message } }),
    withheld && state === "succeeded" && h(Withheld),
    result !== undefined && h(Excerpt, { value: result, cut: resultCut, masked: resultMasked, draw: (data) => h(Content, { data, server }) }));
}

const Withheld = () => h("p.quiet", "Withheld: this gateway did not keep the call's contents, or this key may not see them.");

// The record has a whole object as itself, and anything else as JSON in a string.
function Excerpt({ value, cut, masked, draw }) {
  const start = isObject(value) ? undefined : parseStart(value);
  return fragment(
    cut && h("p.notice.warning", "Cut: the gateway kept only the start."),
    masked && h("p.notice.warning", "Masked: *** stands for a secret."),
    isObject(value) ? draw(value) : start === undefined ? h(Text, { text: value }) : h(Tree, { value: start }));
}
