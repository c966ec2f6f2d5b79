// Whatever a server wrote enters the page as a text node, never as markup.

const base = new URL(".", location.href);
const keyItem = `mcpgw key ${base.pathname}`;
const $ = (id) => document.getElementById(id);

function el(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

function say(node, text) {
  node.textContent = text ?? "";
  node.hidden = !text;
}

const span = (className, text) => el("span", { className }, text);
const empty = (text) => el("li", { className: "quiet" }, text);
const clock = (time) => new Date(time).toLocaleTimeString([], { hourCycle: "h23", timeStyle: "medium" });
const duration = (ms) => (ms < 1000 ? `${Math.round(ms) || "<1"} ms` : `${(ms / 1000).toFixed(1)} s`);
const explain = (error) => [error.message, error.details?.stderr].filter(Boolean).join("\n");
const route = (server, action) => `servers/${encodeURIComponent(server)}/${action}`;

// ask returns the gateway's JSON, or an envelope that says why there is none.
async function ask(path, method = "GET") {
  const key = sessionStorage.getItem(keyItem);
  try {
    const response = await fetch(new URL(path, base), { method, headers: key ? { Authorization: `Bearer ${key}` } : {} });
    return await response.json();
  } catch (error) {
    return { error: { message: `The gateway did not answer: ${error.message}` } };
  }
}

// latest returns an ask whose answer never comes once a newer one was asked for.
function latest() {
  let turn = 0;
  return (path) => {
    const mine = ++turn;
    return new Promise((resolve) => ask(path).then((answer) => mine === turn && resolve(answer)));
  };
}

// The key.

function setKey(key) {
  if (key) sessionStorage.setItem(keyItem, key);
  else sessionStorage.removeItem(keyItem);
}

// takeKey moves the key from the address bar to the tab's storage.
function takeKey() {
  if (!location.hash.startsWith("#key=")) return;
  // A key may hold + and &, which are not separators here.
  setKey(new URLSearchParams(location.hash.slice(1).replace(/[+&]/g, encodeURIComponent)).get("key"));
  history.replaceState(null, "", location.pathname + location.search);
}

// The spec. The page's query says which: none, ?server=NAME, or ?server= for all.

const chosen = () => new URLSearchParams(location.search).get("server");
const queryFor = (server) => (server === null ? "" : `?${new URLSearchParams({ server })}`);
const askSpec = latest();

function choose(query) {
  outcomes.clear();
  history.pushState(null, "", location.pathname + query);
  showSpec();
  drawPanel();
}

// Swagger UI's own Authorize dialog sets the key of the whole page.
const sharedKey = () => {
  const then = (keyOf) => (action) => (payload) => {
    const result = action(payload);
    if (keyOf(payload) !== sessionStorage.getItem(keyItem)) {
      setKey(keyOf(payload));
      refresh();
    }
    return result;
  };
  const wrapActions = { authorize: then((schemes) => Object.values(schemes)[0]?.value), logout: then(() => null) };
  return { statePlugins: { auth: { wrapActions } } };
};

// Swagger UI would render a tool's description as Markdown and HTML.
const plainText = () => ({
  wrapComponents: {
    Markdown: (_, { React }) => ({ source }) => React.createElement("p", { className: "verbatim" }, source),
  },
});

// Swagger UI would round the long numbers of an answer as it indents it.
const exactDigits = () => ({
  wrapComponents: {
    responseBody: (Original, { React }) => (props) => {
      if (!/json/.test(props.contentType) || !/\d{16}/.test(props.content)) return React.createElement(Original, props);
      const keep = (_, value, context) => (typeof value === "number" ? JSON.rawJSON(context.source) : value);
      const content = JSON.rawJSON ? JSON.stringify(JSON.parse(props.content, keep), null, 2) : props.content;
      return React.createElement(Original, { ...props, content, contentType: "text/plain" });
    },
  },
});

async function showSpec() {
  const server = chosen();
  const ours = server === null;
  $("swagger").replaceChildren();
  say($("notice"), "Loading…");
  $("notice").className = "";
  const spec = await askSpec(ours ? "openapi.json" : `openapi/tools.json${server && queryFor(server)}`);
  const usable = Object.keys(spec.paths ?? {}).length > 0;
  say($("notice"), usable ? "" : explain(spec.error ?? { message: "There are no tools to show. The panel says whether a server has failed." }));
  $("notice").className = spec.error ? "problem" : "";
  if (!ours) refresh(); // listing tools may have started a server
  if (!usable) return;

  spec.servers = [{ url: base.href.slice(0, -1) }]; // the public URL may not be the one that reached us
  const ui = SwaggerUIBundle({
    spec,
    domNode: $("swagger").appendChild(el("div")),
    plugins: [sharedKey, exactDigits, ...(ours ? [] : [plainText])],
    docExpansion: server === "" ? "none" : "list",
    defaultModelsExpandDepth: ours ? 0 : -1,
    defaultModelExpandDepth: 2,
    validatorUrl: null,
    responseInterceptor(response) {
      refresh();
      return response;
    },
    onComplete() {
      const key = sessionStorage.getItem(keyItem);
      if (key) ui.preauthorizeApiKey("bearer", key);
    },
  });
}

// The panel. It does not poll, since every request is a line of the gateway's log.

const askServers = latest();
const askCalls = latest();
const askLogs = latest();
const outcomes = new Map(); // by server, what its last test or restart gave
let servers = [];

async function refresh() {
  const { data, error, metadata } = await askServers("servers?level=full&includeDisabled=true");
  const locked = error?.code === "UNAUTHORIZED";
  $("login").hidden = !locked;
  $("panel").hidden = locked;
  $("refusal").hidden = !sessionStorage.getItem(keyItem);
  say($("trouble"), error?.message ?? metadata?.configError);
  servers = data ?? [];
  drawPanel();
  if (error) return;

  const calls = await askCalls("calls");
  const rows = (calls.data ?? []).slice(0, 20).map(callRow);
  $("calls").replaceChildren(...(rows.length ? rows : [empty(calls.error?.message ?? "None yet.")]));
}

function drawPanel() {
  const option = (text, server) => el("option", { value: queryFor(server), selected: server === chosen() }, text);
  const enabled = servers.filter((server) => server.enabled);
  $("spec").replaceChildren(option("Gateway API", null));
  if (enabled.length) {
    $("spec").append(el("optgroup", { label: "Tools" }, option("All servers", ""), ...enabled.map(({ name }) => option(name, name))));
  }
  const focused = document.activeElement.id;
  $("servers").replaceChildren(...(servers.length ? servers.map(serverRow) : [empty("None.")]));
  if (focused) $(focused)?.focus({ preventScroll: true });
}

function serverRow({ name, description, state, tools, enabled, lastError }) {
  const outcome = outcomes.get(name);
  const button = (action, text, onclick, disabled) => el("button", { id: `${action}:${name}`, onclick, disabled }, text);
  const act = (action, verb) => async () => {
    if (outcome?.pending) return;
    outcomes.set(name, { text: "Waiting…", pending: true });
    drawPanel();
    const { error, metadata } = await ask(route(name, action), "POST");
    outcomes.set(name, error ? { text: explain(error), failed: true } : { text: `${verb} in ${duration(metadata.executionTime)}` });
    refresh();
  };
  const problem = outcome?.failed ? outcome.text : lastError;
  return el("li", { className: name === chosen() ? "chosen" : "" },
    el("div", { className: "row" },
      Object.assign(button("show", name, () => choose(queryFor(name)), !enabled), { className: "link name", title: "Show its tools" }),
      tools > 0 && span("quiet", tools === 1 ? "1 tool" : `${tools} tools`),
      span(`state ${state}`, state)),
    description && el("p", { className: "quiet" }, description),
    problem && el("p", { className: "problem" }, problem),
    enabled && el("div", { className: "row actions" },
      button("test", "Test", act("test", "Answered")),
      button("restart", "Restart", act("restart", "Restarted")),
      button("logs", "Logs", () => showLogs(name)),
      outcome && !outcome.failed && el("output", { className: "quiet" }, outcome.text)));
}

function callRow({ server, tool, state, error, startedAt, executionTime }) {
  return el("li", {},
    el("div", { className: "row" },
      span(`dot ${state}`, ""),
      el("span", { className: "name", title: `${server} / ${tool}` }, span("quiet", `${server} / `), tool),
      span("figure", duration(executionTime)),
      span("figure quiet", clock(startedAt))),
    state !== "succeeded" && span(`reason ${state}`, error ?? state));
}

async function showLogs(name) {
  $("logs-title").textContent = `Log of ${name}`;
  $("logs-refresh").onclick = () => showLogs(name);
  if (!$("logs").open) {
    $("lines").replaceChildren();
    $("logs").showModal();
  }
  const { data = [], error } = await askLogs(route(name, "logs"));
  const rows = data.map(({ time, source, text }) => el("li", {}, span("quiet", clock(time)), span(`source ${source}`, source), span("verbatim", text)));
  $("lines").replaceChildren(...(rows.length ? rows : [empty(error?.message ?? "Nothing yet.")]));
  $("lines").scrollTop = $("lines").scrollHeight;
}

function start() {
  if (chosen() === null) refresh();
  showSpec();
}

$("spec").onchange = () => choose($("spec").value);
$("refresh").onclick = () => {
  outcomes.clear();
  refresh();
};
$("login").onsubmit = (event) => {
  event.preventDefault();
  setKey($("key").value.trim());
  $("login").reset();
  start();
};
document.onvisibilitychange = () => document.hidden || refresh();
window.onpopstate = () => {
  takeKey();
  start();
};

takeKey();
drawPanel();
start();
