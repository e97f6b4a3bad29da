"use strict";
// Sorts, searches and folds the lists. Without this script they are all there, unfolded.

const FIRST_GROUPS = 12;

// A page from a file is loaded anew when the reader comes back, so its history entry keeps its state.
const before = history.state;
const details = [...document.querySelectorAll("details")];

// Returns the function that gives the list's state.
function enhance(list, position) {
  const table = list.querySelector("table");
  const tools = list.querySelector(".tools");
  const [search, order, count] = ["input", "select", "output"].map((x) => tools.querySelector(x));
  const more = list.querySelector(".more");
  const groups = [...table.tBodies].map((body) => ({ body, rows: [...body.rows], open: false }));
  const texts = new Map();
  let sorted = groups;
  let reversed = false;
  let all = false;

  function text(row) {
    if (!texts.has(row)) {
      const parts = row.querySelectorAll(".what, .badge");
      texts.set(row, [...parts].map((part) => part.textContent).join(" ").toLowerCase());
    }
    return texts.get(row);
  }

  function show() {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const limit = all || groups.length <= FIRST_GROUPS + 3 ? Infinity : FIRST_GROUPS;
    let matchingGroups = 0;
    let matchingRows = 0;
    for (const group of sorted) {
      const matching = new Set(group.rows.filter((row) => words.every((word) => text(row).includes(word))));
      group.rows.forEach((row, i) => {
        row.hidden = !matching.has(row) || (i > 0 && !words.length && !group.open);
      });
      matchingRows += matching.size;
      matchingGroups += matching.size > 0;
      group.body.hidden = !matching.size || matchingGroups > limit;
      group.body.querySelector(".fold")?.setAttribute("aria-expanded", group.open);
    }
    list.classList.toggle("searching", words.length > 0);
    count.textContent = words.length ? `${matchingRows.toLocaleString("en")} found` : "";
    more.hidden = matchingGroups <= limit;
    more.textContent = `Show ${(matchingGroups - limit).toLocaleString("en")} more`;
  }

  // A key with a minus in front sorts its greatest values first.
  function sort() {
    const key = order.value.replace(/^-/, "");
    const direction = order.value.startsWith("-") !== reversed ? -1 : 1;
    const value = (group) => (key === "text" ? text(group.rows[0]).trim() : group.rows[0].dataset[key]);
    const compare = (x, y) => (isNaN(x - y) ? x.localeCompare(y, "en", { numeric: true }) : x - y);
    sorted = key ? [...groups].sort((x, y) => direction * compare(value(x), value(y))) : groups;
    for (const group of sorted) table.append(group.body);
    for (const head of table.tHead.querySelectorAll("[data-sort]")) {
      const state = direction < 0 ? "descending" : "ascending";
      head.setAttribute("aria-sort", head.dataset.sort === order.value ? state : "none");
    }
    show();
  }

  function reveal() {
    const target = document.getElementById(location.hash.slice(1));
    const group = groups.find((x) => x.rows.includes(target));
    if (!group) return;
    search.value = "";
    all ||= sorted.indexOf(group) >= FIRST_GROUPS;
    group.open ||= target !== group.rows[0];
    show();
    target.scrollIntoView();
  }

  for (const head of table.tHead.querySelectorAll("[data-sort]")) {
    const button = Object.assign(document.createElement("button"), { type: "button", textContent: head.textContent });
    head.replaceChildren(button);
    button.addEventListener("click", () => {
      reversed = order.value === head.dataset.sort && !reversed;
      order.value = head.dataset.sort;
      sort();
    });
  }
  for (const group of groups) {
    group.body.querySelector(".fold")?.addEventListener("click", () => {
      group.open = !group.open;
      show();
    });
  }
  order.addEventListener("change", () => {
    reversed = false;
    sort();
  });
  more.addEventListener("click", () => {
    all = true;
    show();
  });
  search.addEventListener("input", show);
  addEventListener("hashchange", reveal);
  tools.hidden = table.rows.length <= (list.closest(".ranking") ? FIRST_GROUPS : 4);
  list.classList.add("live");
  const saved = before?.lists[position];
  if (saved) {
    [search.value, order.value, reversed, all] = [saved.search, saved.order, saved.reversed, saved.all];
    groups.forEach((group, i) => (group.open = saved.open.includes(i)));
  }
  order.value ? sort() : show();
  if (!saved) reveal();
  return () => ({ search: search.value, order: order.value, reversed, all, open: groups.flatMap((x, i) => (x.open ? [i] : [])) });
}

const states = [...document.querySelectorAll(".list:has(.tools)")].map(enhance);

function remember() {
  const open = details.flatMap((x, i) => (x.open ? [i] : []));
  history.replaceState({ lists: states.map((state) => state()), open, place: [scrollX, scrollY] }, "");
}

if (before) {
  details.forEach((x, i) => (x.open = before.open.includes(i)));
  addEventListener("pageshow", () => scrollTo(...before.place), { once: true });
}
for (const event of ["click", "change", "scrollend"]) addEventListener(event, remember);
