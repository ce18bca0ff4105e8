"use strict";

const form = document.getElementById("filters");
const header = document.querySelector("header");
const groups = new Map(Object.entries(JSON.parse(document.querySelector("main").dataset.groups)));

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
  // Rows that are ranked apart stay apart.
  for (const body of table.tBodies) body.append(...[...body.querySelectorAll("[data-method]")].sort(compare));
}

// As --method: names, groups and wildcards, with commas. A word that is none of these is looked for inside names.
function methodTest(typed) {
  const words = typed.toLowerCase().split(",").map((word) => word.trim()).filter(Boolean);
  const tests = words.map((word) => {
    const source = word.replace(/[.+^${}()|[\]\\]/g, "\\$&").replaceAll("*", ".*").replaceAll("?", ".");
    const pattern = new RegExp(`^${source}$`, "i");
    const isGroup = (name) => groups.get(name)?.some((group) => group.toLowerCase() === word);
    const matches = (name) => word === "all" || pattern.test(name) || isGroup(name);
    return [...groups.keys()].some(matches) ? matches : (name) => matches(name) || name.toLowerCase().includes(word);
  });
  return (name) => tests.length === 0 || tests.some((test) => test(name));
}

function applyFilters() {
  const { method, ...facets } = Object.fromEntries(new FormData(form));
  const isWanted = methodTest(method);
  for (const section of document.querySelectorAll("section")) {
    for (const row of section.querySelectorAll("[data-method]")) {
      const backbone = row.dataset.backbone;
      row.hidden = !isWanted(row.dataset.method) || Boolean(facets.backbone && backbone && backbone !== facets.backbone);
    }
    for (const part of section.querySelectorAll("tbody, aside")) part.hidden = !hasRows(part);
    const names = JSON.parse(section.dataset.facets);
    const passes = Object.entries(facets).every(([kind, name]) => !name || names[kind].includes(name));
    // A summary holds other data sets and tracks as well, so it makes way for the boards that were asked for.
    const makesWay = section.matches(".summary") && document.querySelector(".board") && (facets.dataset || facets.track);
    section.hidden = Boolean(!passes || makesWay || !hasRows(section.querySelector(".main")));
    document.querySelector(`nav a[href="#${section.id}"]`).parentElement.hidden = section.hidden;
  }
  for (const part of document.querySelectorAll(".part")) part.hidden = !part.querySelector("section:not([hidden])");
  for (const about of document.querySelectorAll("[data-about]")) about.hidden = !isWanted(about.dataset.about);
  document.getElementById("nothing").hidden = document.querySelector("section:not([hidden])") !== null;
}

function hasRows(element) {
  return element.querySelector("[data-method]:not([hidden])") !== null;
}

function scrollToFirstMatch() {
  // On a phone the header scrolls away, and must not do so while someone types in it.
  if (getComputedStyle(header).position === "static" && document.activeElement === form.elements.method) return;
  const isFiltered = [...new FormData(form).values()].some(Boolean);
  const first = document.querySelector("section:not([hidden])") ?? document.getElementById("nothing");
  if (isFiltered) first.scrollIntoView();
}

// The address holds the filters, and after its # the board, so that a link or a reload shows the same.
function filtersChanged() {
  applyFilters();
  const given = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  const address = new URL(location.href);
  [address.search, address.hash] = [given, ""];
  history.replaceState(null, "", address);
  scrollToFirstMatch();
}

function followAddress() {
  const given = new URLSearchParams(location.search);
  for (const control of form.elements) control.value = given.get(control.name) ?? "";
  for (const select of form.querySelectorAll("select")) select.selectedIndex = Math.max(select.selectedIndex, 0);
  applyFilters();
  const target = document.getElementById(location.hash.slice(1));
  if (target) target.scrollIntoView();
  else if (!location.hash) scrollToFirstMatch();
}

function describe(row) {
  const dialog = document.getElementById("row");
  const about = [...document.querySelectorAll("main [data-about]")].find((each) => each.dataset.about === row.dataset.method);
  const commands = JSON.parse(row.dataset.commands);
  dialog.querySelector("h3").textContent = row.cells[0].textContent;
  dialog.querySelector("dl").replaceChildren(...about.cloneNode(true).children);
  dialog.querySelector("p.note").textContent = commands.length ? "To reproduce this row:" : "No command was stored.";
  Object.assign(dialog.querySelector("pre"), { textContent: commands.join("\n\n"), hidden: !commands.length });
  dialog.showModal();
}

function measureHeader() {
  const height = getComputedStyle(header).position === "sticky" ? header.offsetHeight : 0;
  document.documentElement.style.setProperty("--header", `${height}px`);
  return height;
}

document.addEventListener("click", ({ target }) => {
  if (target.closest("th[data-first]")) sortBy(target.closest("th"));
  else if (target.closest("th[scope=row] button")) describe(target.closest("tr"));
});
form.addEventListener("input", filtersChanged);
form.addEventListener("submit", (event) => {
  event.preventDefault();
  form.elements.method.blur();
  scrollToFirstMatch();
});
window.addEventListener("resize", measureHeader);
window.addEventListener("popstate", followAddress);
window.addEventListener("pageshow", followAddress);
// A phone has no room for the list above the summary.
document.querySelector("nav details").open = measureHeader() > 0;
