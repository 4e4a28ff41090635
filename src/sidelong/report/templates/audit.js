"use strict";
// Sorting and filtering for the table of images. The page is complete without them.
const table = document.getElementById("table");
const filters = document.getElementById("filters");
const rows = [...table.tBodies[0].rows];
const headers = [...table.tHead.querySelectorAll("th")];
const collator = new Intl.Collator(undefined, { numeric: true });

function sortBy(header) {
  const numeric = header.classList.contains("number");
  const before = header.getAttribute("aria-sort");
  const descending = before ? before === "ascending" : numeric;
  const text = (row) => row.cells[header.cellIndex].textContent;
  const compare = numeric ? (a, b) => text(a) - text(b) : (a, b) => collator.compare(text(a), text(b));
  for (const other of headers) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", descending ? "descending" : "ascending");
  table.tBodies[0].append(...rows.sort((a, b) => (descending ? compare(b, a) : compare(a, b))));
}

function filter() {
  const { cue, side, text } = Object.fromEntries(new FormData(filters));
  for (const row of rows) {
    const carries = cue && row.querySelector(`[data-flag="${cue.slice(1)}"]`) !== null;
    row.hidden = Boolean(
      (cue && carries !== cue.startsWith("+")) ||
        (side && row.dataset.side !== side) ||
        !row.querySelector(".name").textContent.toLowerCase().includes(text.trim().toLowerCase()),
    );
  }
  filters.querySelector("output").value = `${rows.filter((row) => !row.hidden).length} of ${rows.length} shown`;
}

for (const header of headers) {
  const button = document.createElement("button");
  button.append(...header.childNodes);
  button.addEventListener("click", () => sortBy(header));
  header.append(button);
}
filters.addEventListener("input", filter);
filters.addEventListener("submit", (event) => event.preventDefault());
filters.hidden = false;
filter();
