function order(a, b) {
  return isNaN(a) || isNaN(b) ? a.localeCompare(b) : a - b;
}

for (const section of document.querySelectorAll("section:has(.board)")) {
  const table = section.querySelector("table.board");
  const rows = [...table.tBodies[0].rows];
  const headers = [...table.tHead.rows[0].cells];

  section.querySelector("input").addEventListener("input", (event) => {
    const words = event.target.value.toLowerCase().split(/\s+/);
    for (const row of rows) row.hidden = !words.every((word) => row.textContent.toLowerCase().includes(word));
  });

  headers.forEach((header, column) => header.addEventListener("click", () => {
    const sign = header.ariaSort === "ascending" ? -1 : 1;
    for (const other of headers) other.ariaSort = null;
    header.ariaSort = sign > 0 ? "ascending" : "descending";
    const value = (row) => row.cells[column].dataset.value;
    const filled = rows.filter(value).sort((a, b) => sign * order(value(a), value(b)));
    table.tBodies[0].append(...filled, ...rows.filter((row) => !value(row)));
  }));
}

function reveal(hash) {
  const target = document.getElementById(hash.slice(1));
  if (target instanceof HTMLDetailsElement) target.open = true;
}

document.addEventListener("click", (event) => reveal(event.target.closest("a")?.getAttribute("href") ?? ""));
reveal(location.hash);
