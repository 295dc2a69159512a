// The list of cases: its filters, its order and its rows.

import { addressWith, askJson, byId, element, go, pause, setOptions, shortName } from "./page.js";

const MAX_VALUES = 100;
const FILTER = "only.";
const disagreements = new Map();
let asking = null;
let drawn = "";

const measure = (index) => (view, row) => row.results[view.a]?.[index] ?? null;

function difference(view, row) {
  const [a, b] = [view.a, view.b].map((entry) => row.results[entry]?.[0] ?? null);
  return a === null || b === null ? null : a - b;
}

function knownAreas(view) {
  const pair = [view.list.id, view.a, view.b].join();
  return disagreements.get(pair) ?? disagreements.set(pair, {}).get(pair);
}

// For each order: its title, its key, and the column that it adds.
export function orders(view) {
  const [score, area] = view.list.measures;
  const disagreement = (_, row) => knownAreas(view)[row.id] ?? null;
  const size = (_, row) => (difference(view, row) === null ? null : Math.abs(difference(view, row)));
  const merit = (_, row) => {
    const value = measure(0)(view, row);
    return value === null ? null : { higher: value, lower: -value, zero: -Math.abs(value) }[view.list.better];
  };
  const [worst, best] = view.list.kinds.includes("truth") ? ["worst", "best"] : ["lowest", "highest"];
  return {
    lowest: { title: `${score}, ${worst} first`, key: merit, sign: 1 },
    highest: { title: `${score}, ${best} first`, key: merit, sign: -1 },
    area: { title: `${area}, largest first`, key: measure(1), sign: -1 },
    ...(view.b && {
      disagreement: { title: "Area on which the two disagree", key: disagreement, sign: -1, column: ["Disagree, mm²", disagreement] },
      difference: { title: `Difference in ${score} between the two`, key: size, sign: -1, column: ["Difference", difference] },
    }),
    name: { title: "Name", key: () => 0, sign: 1 },
  };
}

export function listed(view, address) {
  const filters = Object.entries(address).filter(([key]) => key.startsWith(FILTER));
  const words = byId("find").value.toLowerCase().split(/\s+/);
  const { key, sign } = orders(view)[view.sort];
  const place = (row) => (key(view, row) === null ? Infinity : sign * key(view, row));
  const byName = new Intl.Collator(undefined, { numeric: true }).compare;
  return view.list.cases
    .filter((row) => filters.every(([name, value]) => (row.columns[name.slice(FILTER.length)] || "(blank)") === value))
    .filter((row) => words.every((word) => `${row.name} ${row.patient}`.toLowerCase().includes(word)))
    .sort((one, other) => place(one) - place(other) || byName(one.name, other.name));
}

// A list opens on the cases that its board ranks by.
export function firstFilters(list, address) {
  const cleared = Object.keys(address).filter((key) => key.startsWith(FILTER)).map((key) => [key, null]);
  return { ...Object.fromEntries(cleared), [`${FILTER}split`]: list.cases[0].columns.split ?? null };
}

function showFilters(view, address) {
  const box = byId("filters");
  if (box.dataset.list !== view.list.id) {
    box.dataset.list = view.list.id;
    box.replaceChildren();
    for (const column of new Set(view.list.cases.flatMap((row) => Object.keys(row.columns)))) {
      const values = [...new Set(view.list.cases.map((row) => row.columns[column] || "(blank)"))].sort();
      if (values.length < 2 || values.length > MAX_VALUES) continue;
      const select = element("select", { name: column, onchange: () => go({ [FILTER + column]: select.value, case: null, at: null }) });
      setOptions(select, [["", "All"], ...values.map((value) => [value, value])], "");
      box.append(element("label", {}, column[0].toUpperCase() + column.slice(1), select));
    }
  }
  for (const select of box.querySelectorAll("select")) select.value = address[FILTER + select.name] ?? "";
}

const awaited = (view) => (view.sort === "disagreement" ? view.rows.filter((row) => !(row.id in knownAreas(view))) : []);

function showRows(view) {
  const [score, area] = view.list.measures;
  const columns = [[score, measure(0)], orders(view)[view.sort].column ?? [area, measure(1)]];
  const text = (value, decimals) => (value === null ? "–" : value && Math.abs(value) < 0.01 ? value.toPrecision(2) : value.toFixed(decimals));
  const decimals = columns.map(([, value], index) => (index && view.rows.every((row) => Number.isInteger(value(view, row))) ? 0 : 3));
  const header = columns.map(([title]) => element("th", { className: "number" }, title));
  byId("cases").tHead.rows[0].replaceChildren(element("th", {}, "Case"), ...header);
  const rows = view.rows.map((row) => {
    const link = element("a", { href: "#", title: row.name }, shortName(view.list, row));
    link.onfocus = link.onpointerenter = () => (link.href = addressWith({ case: row.id, at: null })); // for a new tab
    const cells = columns.map(([, value], index) => element("td", { className: "number" }, text(value(view, row), decimals[index])));
    const onclick = (event) => {
      if (event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      go({ case: row.id, at: null });
    };
    return element("tr", { onclick }, element("td", {}, link), ...cells);
  });
  byId("cases").tBodies[0].replaceChildren(...rows);
}

export function showList(view, address) {
  showFilters(view, address);
  const missing = awaited(view);
  const body = byId("cases").tBodies[0];
  const content = [view.list.id, view.a, view.b, view.sort, missing.length, ...view.rows.map((row) => row.id)].join();
  if (content !== drawn) showRows(view);
  drawn = content;
  const [before, current] = [body.querySelector("[aria-current]"), body.rows[view.rows.indexOf(view.row)]];
  before?.removeAttribute("aria-current");
  current?.setAttribute("aria-current", "true");
  if (current !== before && innerWidth > 800) current?.scrollIntoView({ block: "nearest" });
  byId("count").textContent = `${view.rows.length} of ${view.list.cases.length} cases.` +
    (missing.length ? ` Comparing the two entries: ${view.rows.length - missing.length} of ${view.rows.length} are done.` : "");
  fetchAreas(view, missing);
}

async function fetchAreas(view, missing) {
  const mine = (asking = Symbol());
  const body = { a: view.a, b: view.b, cases: missing.slice(0, 50).map((row) => row.id) };
  while (missing.length && asking === mine) {
    const areas = await askJson("disagreement", { body });
    Object.assign(knownAreas(view), areas);
    if (Object.keys(areas).length) return go({}, { isStep: false });
    await pause(500);
  }
}
