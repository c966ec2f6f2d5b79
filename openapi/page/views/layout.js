// The frame of the page, and which view each place has.

import { key, setKey } from "../state/key.js";
import { configError, connection, pollError, servers } from "../state/live.js";
import { hrefOf, place as currentPlace } from "../state/route.js";
import { h, useEffect, useMemo, useRef, useSignal, useState } from "../ui.js";
import { CallView } from "./call.js";
import { CallsView } from "./calls.js";
import { CatalogView } from "./catalog.js";
import { GroupView, groups } from "./group.js";
import { Login } from "./login.js";
import { Panel, troubleOf } from "./panel.js";
import { Link, Loading } from "./parts.js";
import { PromptView, ResourceView } from "./reads.js";
import { ReferenceView } from "./reference.js";
import { SearchBox, SearchView } from "./search.js";
import { LogView, ServerView } from "./server.js";
import { ToolView } from "./tool.js";

function viewAt({ q, view, server, tool, prompt, resource, call, entry }) {
  if (q?.trim()) return SearchView;
  if (view === "api") return ReferenceView;
  if (view === "calls") return CallsView;
  if (Object.hasOwn(groups, view)) return GroupView;
  if (!server) return call || entry ? CallView : CatalogView;
  if (view === "log") return LogView;
  if (tool) return ToolView;
  if (prompt) return PromptView;
  return resource ? ResourceView : ServerView;
}

// Swagger UI gives a layout its whole system as props.
export function Layout(system) {
  const place = useSignal(currentPlace);
  const status = useSignal(connection);
  const configProblem = useSignal(configError);
  const pollMessage = useSignal(pollError);
  const troubled = useSignal(servers).filter(troubleOf).length;
  const hasKey = useSignal(key) && status !== "locked";
  const [menuOpen, setMenuOpen] = useState(false); // on a narrow screen
  const View = viewAt(place);
  const SafeGate = useMemo(() => system.fn.withErrorBoundary(Gate), []); // a view that throws leaves the frame working

  // A view stays the same one while only its query, filters, call or arguments change.
  const identity = View === CallsView ? "calls" : hrefOf({ ...place, q: undefined, args: undefined, altered: undefined, call: place.server ? undefined : place.call });
  const main = useRef();
  useEffect(() => setMenuOpen(false), [place]);
  useEffect(() => {
    scrollTo(0, 0);
    if (place.q === undefined && status !== "locked") main.current.focus({ preventScroll: true });
  }, [identity, View]);

  const section = (label, to, current) => h("li", h(Link, { to, current }, label));
  return h("div.page",
    h("header.bar",
      h(Link, { to: {}, className: "brand", "aria-label": "mcpgw" }, h("img", { src: "docs/icon.svg", alt: "", width: 26, height: 26 }), h("span", "mcpgw")),
      status !== "locked" && h(SearchBox),
      h("button.menu", { "aria-expanded": menuOpen, onClick: () => setMenuOpen(!menuOpen) }, "Menu", troubled > 0 && h("span.failed", ` · ${troubled} to check`))),
    h("nav.panel", { className: menuOpen && "open", "aria-label": "Panel" },
      h("ul",
        section("All tools", {}, View === CatalogView),
        section("Calls", { view: "calls" }, View === CallsView || View === CallView),
        section("REST API", { view: "api" }, View === ReferenceView && !place.server)),
      status !== "locked" && h(Panel, { place }),
      hasKey && h("button.link.forget", { onClick: () => setKey(null) }, "Forget the key")),
    h("main", { ref: main, tabIndex: -1 },
      status === "gone" && h("p.notice.failure.banner", { role: "alert" }, h("strong", pollMessage ?? "The gateway is gone"), ". The page keeps trying, and your work stays."),
      configProblem && h("p.notice.warning", { role: "alert" }, h("strong", "Check the config: "), configProblem),
      h(SafeGate, { key: identity, View, place, status, system })));
}

// Gate draws a view once the gateway has let the page in and has the place's server.
function Gate({ View, place, status, system }) {
  const server = useSignal(servers, (all) => all.find(({ name }) => name === place.server));
  if (View === ReferenceView && !place.server) return h(View, { system }); // it needs no key
  if (status === "unknown") return h(Loading);
  if (status === "locked") return h(Login);
  if (place.server && !server && View !== CallsView) {
    return status === "open" && h("p.notice", { role: "alert" }, `This key has no server named ${place.server}.`);
  }
  return h(View, { place, server, system });
}
