"use strict";

function sortBy(heading) {
  const table = heading.closest("table");
  const reversed = { ascending: "descending", descending: "ascending" };
  const order = reversed[heading.getAttribute("aria-sort")] ?? heading.dataset.first;
  for (const other of table.querySelectorAll("[aria-sort]")) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", order);

  const column = heading.cellIndex;
  const sign = order === "ascending" ? 1 : -1;
  const compare = (first, second) => {
    const [a, b] = [first.cells[column], second.cells[column]];
    if (column === 0) return sign * a.textContent.localeCompare(b.textContent);
    // Gaps go last in either order.
    const [aIsGap, bIsGap] = [a, b].map((cell) => !("value" in cell.dataset));
    return aIsGap || bIsGap ? aIsGap - bIsGap : sign * (a.dataset.value - b.dataset.value);
  };
  table.tBodies[0].append(...[...table.tBodies[0].rows].sort(compare));
}

function applyFilters() {
  const typed = document.getElementById("method").value.toLowerCase();
  const words = typed.split(",").map((word) => word.trim()).filter(Boolean);
  const chosen = [...document.querySelectorAll("#filters select")].filter((select) => select.value);
  for (const section of document.querySelectorAll("section")) {
    const rows = [...section.querySelectorAll("tbody tr")];
    for (const row of rows) {
      const label = row.cells[0].textContent.toLowerCase();
      row.hidden = words.length > 0 && !words.some((word) => label.includes(word));
    }
    const passes = chosen.every((select) => section.dataset[select.name] === select.value);
    section.hidden = !passes || rows.every((row) => row.hidden);
  }
  document.getElementById("nothing").hidden = document.querySelector("section:not([hidden])") !== null;
}

for (const heading of document.querySelectorAll("th[data-first]")) {
  heading.addEventListener("click", () => sortBy(heading));
}
document.getElementById("filters").addEventListener("input", applyFilters);
// A browser may restore the filters when the page is opened again.
window.addEventListener("pageshow", applyFilters);
