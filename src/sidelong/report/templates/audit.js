// Sorting, filtering and saving the table of images.
const data = JSON.parse(document.getElementById("data").textContent);
const images = new Map(
  data.rows.map(([id, image, frame, region, label, side, score, flags]) => [id, { id, image, frame, region, label, side, score, flags }]),
);
const table = document.getElementById("table");
const listed = [...table.tBodies[0].rows];

// As every CSV file of sidelong's: an apostrophe goes before text that a spreadsheet would evaluate.
function saveTable(name, rows) {
  const formula = /^(?:[\t\r]|\s*(?:[=@]|[+-](?!$|\d*[.,]?\d+(?:[eE][+-]?\d+)?$)))/;
  const cell = (value) => {
    const text = formula.test(value) ? `'${value}` : String(value);
    return /[",\r\n;\t]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
  };
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([rows.map((row) => `${row.map(cell)}\r\n`).join("")], { type: "text/csv" }));
  link.download = name;
  link.click();
}

{
  const filters = document.getElementById("filters");
  const headers = [...table.tHead.querySelectorAll("th")];
  const collator = new Intl.Collator(undefined, { numeric: true });
  const counted = (number) => number.toLocaleString("en");

  const sortBy = (header) => {
    const numeric = header.classList.contains("number");
    const before = header.getAttribute("aria-sort");
    const descending = before ? before === "ascending" : numeric;
    const text = (row) => row.cells[header.cellIndex].textContent;
    const compare = numeric ? (a, b) => text(a) - text(b) : (a, b) => collator.compare(text(a), text(b));
    for (const other of headers) other.removeAttribute("aria-sort");
    header.setAttribute("aria-sort", descending ? "descending" : "ascending");
    table.tBodies[0].append(...listed.sort((a, b) => (descending ? compare(b, a) : compare(a, b))));
  };

  const asked = () => {
    const { cue = "", side, text } = Object.fromEntries(new FormData(filters));
    return { cue, side, text: text.trim().toLowerCase() };
  };

  const matching = () => {
    const { cue, side, text } = asked();
    const bit = data.ids.indexOf(cue.slice(1));
    return [...images.values()].filter(
      (each) =>
        (!cue || Boolean((each.flags >> bit) & 1) === cue.startsWith("+")) &&
        (!side || each.side === Number(side)) &&
        each.image.toLowerCase().includes(text),
    );
  };

  const filter = () => {
    const { cue, side, text } = asked();
    const kept = new Set(matching().map((each) => each.id));
    for (const button of table.querySelectorAll("button.view")) button.dataset.cue = cue.slice(1);
    for (const row of listed) row.hidden = !kept.has(Number(row.dataset.row));
    const skipped = [...table.tBodies[1].rows];
    for (const row of skipped) row.hidden = !text || !row.querySelector(".name").textContent.toLowerCase().includes(text);
    const shown = listed.filter((row) => !row.hidden).length;
    const left = skipped.filter((row) => !row.hidden).length;
    const words = [
      `${counted(shown)} of ${counted(data.audited)} shown`,
      left && `, and ${counted(left)} skipped`,
      kept.size > shown && `. The saved list has all ${counted(kept.size)} that match`,
      images.size < data.audited && `. Only ${counted(images.size)} were searched; images.csv has the rest`,
    ];
    filters.querySelector("output").value = words.filter(Boolean).join("");
    const choices = [...filters.querySelectorAll("select")].filter((each) => each.value).map((each) => each.selectedOptions[0].text);
    if (text) choices.push(`names with “${text}”`);
    document.getElementById("filter-words").textContent = choices.length ? `Filtered: ${choices.join(", ")}. ${filters.querySelector("output").value}.` : "";
    document.getElementById("images").classList.toggle("filtered", Boolean(cue || side || text));
  };

  for (const header of headers) {
    const button = document.createElement("button");
    button.append(...header.childNodes);
    button.addEventListener("click", () => sortBy(header));
    header.append(button);
  }
  filters.querySelector("button").addEventListener("click", () => {
    const parts = ["frame", "region"].filter((part) => [...images.values()].some((each) => each[part]));
    const cells = (each) => [each.image, ...parts.map((part) => each[part]), each.label, each.score, ...data.ids.map((_, bit) => (each.flags >> bit) & 1)];
    saveTable("filtered-images.csv", [["image", ...parts, "label", "score", ...data.ids.map((id) => `${id}_flag`)], ...matching().map(cells)]);
  });
  filters.addEventListener("input", filter);
  filters.addEventListener("submit", (event) => event.preventDefault());
  filters.hidden = false;
  filter();
  // After Back, the browser fills the form in again once the page has been shown.
  addEventListener("pageshow", () => setTimeout(filter));
}
