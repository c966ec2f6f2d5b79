// A server's question, as a form.

import { asObject, asText } from "../json.js";
import { defaultsOf, fieldsOf } from "../schema.js";
import { reply } from "../state/runs.js";
import { h, useEffect, useRef, useState } from "../ui.js";
import { Failure } from "./failure.js";
import { Fields, submitKeys } from "./form.js";
import { Prose, once } from "./parts.js";

export function Question({ status, server }) {
  const { message, requestedSchema, url } = asObject(status.requests?.[0]);
  const fields = fieldsOf(requestedSchema);
  const [values, setValues] = useState(() => defaultsOf(fields));
  const [{ sending, error }, setOutcome] = useState({});

  // The form takes the focus, and not its first field, so that a stray key answers nothing.
  const form = useRef();
  useEffect(() => {
    form.current.focus();
  }, []);

  async function send(action) {
    if (sending) return;
    setOutcome({ sending: true });
    const content = action === "accept" && requestedSchema ? values : undefined;
    setOutcome({ error: await reply(status, { action, content }) });
  }
  const button = (tag, type, action, label) => h(tag, { type, name: action, "aria-disabled": sending, onClick: once(() => send(action)) }, label);

  return h("form.question", { ref: form, tabIndex: -1, "aria-label": "The server's question", onSubmit: once(() => send("accept")), ...submitKeys },
    h("p.caption", `${server} asks`),
    h(Prose, { text: message, limit: 4000 }),
    url && h("p", /^https?:\/\//.test(asText(url)) ? h("a", { href: url, target: "_blank", rel: "noreferrer" }, url) : asText(url)),
    h(Fields, { fields, values, onChange: setValues }),
    error && h(Failure, { error }),
    h("div.actions",
      button("button.primary", "submit", "accept", "Accept"),
      button("button", "button", "decline", "Decline"),
      button("button", "button", "cancel", "Dismiss")));
}
