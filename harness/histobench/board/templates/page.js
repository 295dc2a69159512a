function order(a, b) {
  return isNaN(a) || isNaN(b) ? a.localeCompare(b) : a - b;
}

// Each board's filter and order are kept for this tab, so that Back, a study's link and a reload find them.
const choices = JSON.parse(sessionStorage.getItem(location.pathname) ?? "{}");

for (const section of document.querySelectorAll("section:has(.board)")) {
  const table = section.querySelector("table.board");
  const input = section.querySelector("input");
  const rows = [...table.tBodies[0].rows];
  const headers = [...table.tHead.rows[0].cells];
  const own = (choices[section.dataset.board] ??= { filter: "", column: null, sign: 1 });

  function show(changes) {
    Object.assign(own, changes);
    sessionStorage.setItem(location.pathname, JSON.stringify(choices));
    input.value = own.filter;
    const words = own.filter.toLowerCase().split(/\s+/);
    for (const row of rows) row.hidden = !words.every((word) => row.textContent.toLowerCase().includes(word));
    if (!headers[own.column]) return;
    for (const other of headers) other.ariaSort = null;
    headers[own.column].ariaSort = own.sign > 0 ? "ascending" : "descending";
    const value = (row) => row.cells[own.column].dataset.value;
    const filled = rows.filter(value).sort((a, b) => own.sign * order(value(a), value(b)));
    table.tBodies[0].append(...filled, ...rows.filter((row) => !value(row)));
  }

  input.addEventListener("input", () => show({ filter: input.value }));
  headers.forEach((header, column) =>
    header.addEventListener("click", () => show({ column, sign: own.column === column ? -own.sign : 1 })));
  for (const event of ["pageshow", "hashchange"]) addEventListener(event, () => show({}));
}

function reveal(hash) {
  const target = document.getElementById(hash.slice(1));
  if (target instanceof HTMLDetailsElement) target.open = true;
}

document.addEventListener("click", (event) => reveal(event.target.closest("a")?.getAttribute("href") ?? ""));
reveal(location.hash);
