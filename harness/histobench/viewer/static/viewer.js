// The address says all that is shown. Each control changes the address, and `show` follows it.

import { firstFilters, listed, orders, showList } from "./cases.js";
import { addressWith, askJson, byId, download, go, readAddress, setOptions } from "./page.js";
import { boxInView, clearPanels, fit, hasEntry, opacityOf, overlayPath, panelsText, showPanels, titleOf, zoomBy } from "./panels.js";

const MAX_PANELS = 6;
const lists = await askJson("lists");
const slides = new Map();
let view;

function viewOf(address) {
  const list = lists.find((each) => each.id === address.list) ?? lists[0];
  const entries = new Map(list.entries);
  const a = entries.has(address.a) ? address.a : list.entries[0][0];
  const own = { list, a, b: entries.has(address.b) ? address.b : "" };
  own.sort = Object.hasOwn(orders(own), address.sort ?? "") ? address.sort : list.kinds.includes("truth") ? "lowest" : "area";
  const asked = list.cases.find((row) => row.id === address.case);
  own.rows = listed(own, address);
  own.row = asked ?? own.rows[0];
  own.at = !address.case || own.row?.id === address.case ? address.at : undefined;
  const usual = list.kinds.includes("truth") ? "truth.errors" : "tissue.prediction";
  const parse = (text) => text.split(".").map((each) => each.split("-"))
    .filter(([kind]) => kind === "tissue" || list.kinds.includes(kind))
    .map(([kind, entry]) => ({ kind, entry: entries.has(entry) ? entry : a }));
  own.panels = parse(address.panels ?? "").length ? parse(address.panels).slice(0, MAX_PANELS) : parse(usual);
  const named = [address.a, address.b, ...(address.panels ?? "").split(".").map((each) => each.split("-")[1])];
  const lacking = {
    "list of cases": address.list && list.id !== address.list,
    entry: named.some((entry) => entry && !entries.has(entry)),
    case: address.case && !asked,
  };
  own.missing = Object.keys(lacking).find((what) => lacking[what]);
  return { ...own, isShown: !address.hidden, isOutline: Boolean(address.outline), opacity: Math.min(1, Math.abs(address.opacity) || 0.45) };
}

async function show() {
  const address = readAddress();
  view = viewOf(address);
  if (view.row && !view.rows.includes(view.row) && byId("find").value) {
    byId("find").value = ""; // the address has the last word
    view = viewOf(address);
  }
  const mine = view;
  const { list, row } = view;
  history.replaceState(null, "", addressWith({ list: list.id, a: view.a, b: view.b, case: row?.id, at: view.at, panels: panelsText(view.panels) }));
  setOptions(byId("list"), lists.map((each) => [each.id, each.title]), list.id);
  setOptions(byId("a"), list.entries, view.a);
  setOptions(byId("b"), [["", "None"], ...list.entries], view.b);
  setOptions(byId("sort"), Object.entries(orders(view)).map(([key, { title }]) => [key, title]), view.sort);
  showList(view, address);
  const facts = Object.entries({ patient: row?.patient, ...row?.columns }).filter(([, value]) => value);
  byId("name").textContent = row?.name ?? "No case passes these filters.";
  byId("about").textContent = [...facts.map((pair) => pair.join(": ")), list.caveat].filter(Boolean).join(" · ");
  byId("shown").checked = view.isShown;
  byId("outline").checked = view.isOutline;
  byId("opacity").value = view.opacity;
  byId("previous").disabled = !neighbour(-1);
  byId("next").disabled = !neighbour(1);
  byId("add").disabled = view.panels.length >= MAX_PANELS;
  byId("problem").textContent = view.missing ? `The ${view.missing} that this address names is not here, so another is shown.` : "";
  if (!row) return clearPanels();
  try {
    if (!slides.has(row)) {
      clearPanels(); // another case's pictures must not stand under this one's name
      slides.set(row, await askJson(`cases/${row.id}`));
    }
    if (view === mine) await showPanels(view, slides.get(row));
  } catch (error) {
    if (view === mine) byId("problem").textContent = error.message;
    return;
  }
  for (const panel of view === mine && neighbour(1) ? view.panels.filter(({ kind }) => kind !== "tissue") : []) {
    fetch(`${overlayPath(neighbour(1), panel)}?later`).catch(() => {}); // so that the next case is ready
  }
}

const neighbour = (step) => view.rows[view.rows.indexOf(view.row) + step];
const step = (by) => neighbour(by) && go({ case: neighbour(by).id, at: null });
const restyle = (changes) => go(changes, { isStep: false });

// The panels that showed the earlier choice follow it. A first choice of a second entry gets a panel of its own.
function choose(which, entry) {
  const [before, other] = [view[which], view[which === "a" ? "b" : "a"]];
  if (entry === other && before) {
    const swapped = view.panels.map((panel) => ({ ...panel, entry: { [entry]: before, [before]: entry }[panel.entry] ?? panel.entry }));
    return go({ a: view.b, b: view.a, panels: panelsText(swapped) });
  }
  const follows = (panel) => hasEntry(panel.kind) && panel.entry === before && before !== other;
  const panels = view.panels.flatMap((panel) => (!follows(panel) ? [panel] : entry ? [{ ...panel, entry }] : []));
  if (entry && !panels.some((panel) => hasEntry(panel.kind) && panel.entry === entry)) {
    panels.push({ kind: view.panels.find(({ kind }) => hasEntry(kind))?.kind ?? view.list.kinds.find(hasEntry), entry });
  }
  go({ [which]: entry, panels: panelsText(panels) });
}

function saveFigure(event) {
  const panels = view.panels.map((panel) => [view.isShown ? panel.kind : "tissue", panel.entry, view.isShown ? titleOf(view, panel) : "Tissue"]);
  const body = { box: boxInView(), panels, opacity: opacityOf(view), outline: view.isOutline, caption: view.list.caveat };
  download(event.target, `cases/${view.row.id}/figure.${event.target.id}`, `figure.${event.target.id}`, body);
}

const actions = {
  next: () => step(1),
  previous: () => step(-1),
  shown: () => restyle({ hidden: view.isShown ? 1 : null }),
  outline: () => restyle({ outline: view.isOutline ? null : 1 }),
  fit: () => (restyle({ at: null }), fit()),
  add: () => {
    const unused = view.list.kinds.find((kind) => view.panels.every((panel) => panel.kind !== kind));
    go({ panels: panelsText([...view.panels, { kind: unused ?? "tissue", entry: view.a }]) });
  },
  png: saveFigure,
  pdf: saveFigure,
};
for (const [id, action] of Object.entries(actions)) byId(id).onclick = action;
// The entries that the other list has too stay chosen.
byId("list").onchange = ({ target }) => {
  const list = lists[target.selectedIndex];
  const isKept = [view.a, view.b, ...view.panels.map(({ entry }) => entry)].every((entry) => !entry || new Map(list.entries).has(entry));
  go({ ...firstFilters(list, readAddress()), ...(!isKept && { a: null, b: null, panels: null }), list: list.id, case: null, at: null });
};
byId("a").onchange = byId("b").onchange = ({ target }) => choose(target.id, target.value);
byId("sort").onchange = ({ target }) => go({ sort: target.value, ...(target.value !== "disagreement" && { case: null, at: null }) });
// Names stay out of the address, and so out of the browser's history.
byId("find").oninput = () => {
  const isListed = listed(view, readAddress()).includes(view.row);
  go(isListed ? {} : { case: null, at: null }, { isStep: !isListed && Boolean(view.row) });
};
byId("opacity").oninput = ({ target }) => restyle({ opacity: target.value });

const keys = { n: actions.next, p: actions.previous, o: actions.shown, l: actions.outline, f: actions.fit, "+": () => zoomBy(1), "=": () => zoomBy(1), "-": () => zoomBy(-1) };
addEventListener("keydown", (event) => {
  const action = keys[event.key.toLowerCase()];
  if (!action || event.target.type === "search" || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault(); // a focused menu would take the letter too
  action();
});
addEventListener("popstate", show);
go(location.hash ? {} : firstFilters(lists[0], {}), { isStep: false });
