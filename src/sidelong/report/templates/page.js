"use strict";
// What every report has: pictures that enlarge, and tables that fit. The page can be read without either.
const SVG = "http://www.w3.org/2000/svg";

function svgElement(name, attributes) {
  const element = document.createElementNS(SVG, name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  return element;
}

// One of the page's pictures. A larger file beside the page covers it, unless the page was moved without it.
function pictureOf(id, { outlined = true, large = true, cue = null } = {}) {
  const image = document.getElementById(`i${id}`);
  const [width, height] = ["width", "height"].map((side) => image.getAttribute(side));
  const view = svgElement("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": image.dataset.name });
  view.append(svgElement("use", { href: `#i${id}` }));
  if (large && image.dataset.large && location.protocol !== "about:") {
    const finer = svgElement("image", { href: image.dataset.large, width, height, preserveAspectRatio: "none" });
    finer.addEventListener("error", () => finer.remove());
    view.append(finer);
  }
  if (outlined) view.append(svgElement("use", { href: `#o${id}` }));
  const frames = [...document.querySelectorAll(`[data-of="${id}"]`)].find((each) => each.dataset.cue === cue);
  if (outlined && frames) view.append(...frames.cloneNode(true).children);
  return view;
}

{
  const dialog = document.getElementById("large");
  const close = dialog.querySelector("button");
  document.addEventListener("click", (event) => {
    const button = event.target.closest("button.view");
    if (!button) return;
    const id = button.dataset.picture;
    const image = id ? document.getElementById(`i${id}`) : button.querySelector("img");
    dialog.querySelector("span").textContent = id ? image.dataset.name : image.alt;
    dialog.querySelector("div").replaceChildren(id ? pictureOf(id, { cue: button.dataset.cue }) : image.cloneNode());
    dialog.showModal();
  });
  // The second click of a double click lands on the dialog that the first one opened.
  dialog.addEventListener("click", (event) => {
    if (event.detail < 2 && (event.target === dialog || event.target === close)) dialog.close();
  });
  dialog.addEventListener("keydown", (event) => {
    if (event.key !== "Tab") return;
    event.preventDefault();
    close.focus();
  });
}

// Not every browser unfolds a section when a link leads into it.
document.addEventListener("click", ({ target }) => {
  const id = target.closest("a[href^='#']")?.getAttribute("href").slice(1);
  document.getElementById(id)?.closest("details")?.setAttribute("open", "");
});

// A table too wide for the window, or for paper, becomes a block for each row, with its headings repeated.
{
  const PAPER = 640;
  const tables = [...document.querySelectorAll("table:not(.settings)")];
  const least = new Map();
  const fit = () => {
    for (const table of tables.filter((each) => !least.has(each))) table.style.width = "min-content";
    for (const table of tables) if (!least.has(table) && table.offsetWidth) least.set(table, table.offsetWidth);
    for (const table of tables) table.style.width = "";
    for (const [table, width] of least) {
      const stacked = width > table.parentElement.clientWidth;
      table.classList.toggle("stacked", stacked);
      table.classList.toggle("stacked-on-paper", width > PAPER);
      if ((stacked || width > PAPER) && !table.dataset.titled) {
        table.dataset.titled = "yes";
        const [head, ...rows] = table.rows;
        const titles = [...head.cells].map((cell) => cell.textContent.trim());
        for (const row of rows) for (const cell of row.cells) if (cell.colSpan === 1) cell.dataset.title = titles[cell.cellIndex] ?? "";
      }
    }
  };
  addEventListener("DOMContentLoaded", fit);
  addEventListener("resize", fit);
  document.addEventListener("toggle", fit, true);
}
