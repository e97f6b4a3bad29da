"use strict";
// The workbench's part of a page. It builds on the report's own script, and asks the server for the rest.

const bar = () => document.querySelector(".workbench");
const notice = document.getElementById("notice");
const parsed = (html) => [...make("template", { innerHTML: html }).content.childNodes];
const faultOf = (error) => make("p", { className: "fault", role: "alert" }, error.message);
const expert = () => stored.get("name") ?? "";

async function fetched(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error("The workbench does not answer. What was saved is kept. Start it again to go on.");
  });
  const text = await response.text();
  if (!response.ok) throw new Error(text[0].toUpperCase() + text.slice(1));
  return text;
}

const ask = (action, keys = {}) => fetched(`do/${action}`, { method: "POST", body: JSON.stringify(keys) });

// Shows the report as it is now, in place. The reader goes on at the next finding.
async function refresh(decided) {
  const fresh = new DOMParser().parseFromString(await fetched("."), "text/html");
  const drawn = all(".decide");
  const next = drawn.slice(drawn.findIndex((x) => x.entry === decided?.entry && x.contains(decided.button)) + 1);
  const [top, opener] = [decided?.button.getBoundingClientRect().top, document.activeElement.dataset.open];
  const [place, height] = [scrollY, document.documentElement.scrollHeight];
  document.body.style.minHeight = `${height}px`;
  for (const part of ["header", "main"]) document.querySelector(part).replaceWith(fresh.querySelector(part));
  await page.start();
  document.body.style.minHeight = "";
  scrollTo(0, place);
  if (opener) bar().querySelector(`[data-open="${opener}"]`)?.focus({ preventScroll: true });
  if (!decided) return;
  const isAlike = (x, y) => x.entry.element.id === y.entry.element.id && x.parentElement.tagName === y.parentElement.tagName;
  const left = all(".decide").filter((x) => x.entry.subject);
  const button = (next.map((x) => left.find((y) => isAlike(x, y))).find(Boolean) ?? left[0])?.querySelector("button");
  if (button && !decided.button.closest("article")) scrollBy(0, button.getBoundingClientRect().top - top);
  (button ?? notice.querySelector("button"))?.focus({ preventScroll: true });
}

// Changes the knowledge. What it returns shows the effect, once a dialog has closed.
async function change(action, keys, decided) {
  const done = await ask(action, { ...keys, version: bar().dataset.version });
  return async () => {
    notice.replaceChildren(...parsed(done));
    await refresh(decided).catch((error) => notice.append(faultOf(error)));
  };
}

// A dialog with what the server sends.
async function serverDialog(title, action, keys, lead) {
  const body = make("div", {}, make("p", { className: "quiet", role: "status" }, "Working…"));
  const dialog = showDialog(title, lead, body);
  dialog.prepend(button("Close", () => dialog.close(), "close"));
  dialog.firstChild.focus();
  body.replaceChildren(...(await ask(action, keys).then(parsed, (error) => [faultOf(error)])));
  return dialog;
}

// Runs what a button in a dialog does, and says there what went wrong.
async function attempt(control, work) {
  const place = control.closest("dialog") ?? notice;
  for (const old of all(".fault", place)) old.remove();
  control.disabled = true;
  await work().catch((error) => place.append(faultOf(error)));
  control.disabled = false;
}

// The summary grows above the reader, who stays at the finding.
async function cite(entry, opener) {
  const [done, top, around] = [await ask("cite", { finding: entry.element.id }), opener.getBoundingClientRect().top, opener.parentElement.parentElement.tagName];
  await refresh();
  const place = all(".decide").find((x) => x.entry.element.id === entry.element.id && x.parentElement.tagName === around);
  const again = place && all("button", place).find((x) => x.textContent === opener.textContent);
  if (again) scrollBy(0, again.getBoundingClientRect().top - top);
  again?.focus({ preventScroll: true });
  notice.replaceChildren(done, button("Write", () => dialogs.summary()));
}

Object.assign(marking, {
  offer(parent, entry) {
    const { id, dataset } = entry.element;
    const canShow = !document.body.matches(".all-sites") && (dataset.alarm || [...TO_READ, ...SET_ASIDE].includes(entry.standing));
    const canCite = id in page.index.findings;
    if (!parent || !(canShow || canCite) || parent.querySelector(":scope > .decide")) return;
    const title = dataset.alarm ? "Times and devices" : "Behind this finding";
    const look = () => serverDialog(title, "evidence", { finding: id, alarm: dataset.alarm }, sentenceOf(entry));
    const buttons = entry.subject ? this.buttons(entry) : [];
    if (canCite) buttons.push(button("Cite", ({ target }) => attempt(target, () => cite(entry, target))));
    if (canShow) buttons.push(button(dataset.alarm ? "Times and devices" : "See the data", look, "look"));
    parent.append(make("div", { className: "decide", entry }, ...buttons));
  },

  async choices(entry, ruling) {
    const offers = make("div");
    const show = async (layer) => offers.replaceChildren(...parsed(await ask("offers", { finding: entry.element.id, ruling, name: expert(), layer })));
    await show("");
    return [...layerInput("", (select) => attempt(select, () => show(select.value)).then(() => select.focus())), offers];
  },

  save(entry, ruling, form, button) {
    return change("decide", form, { entry, button });
  },
});

// The choice of the layer that a decision is written to, if there are several.
function layerInput(chosen, onChange = () => {}) {
  const options = JSON.parse(bar().dataset.layers).map(([value, words]) => make("option", { value, selected: value === chosen }, words));
  const select = make("select", { name: "layer", onchange: () => onChange(select) }, ...options);
  return options.length > 1 ? [make("label", {}, "Where does it apply? ", select)] : [];
}

// An input whose last word is completed from the names of the attributes and events.
function formulaInput() {
  const [names, options] = [JSON.parse(bar().dataset.names), make("datalist", { id: "names" })];
  const input = make("input", { name: "formulas", required: true, autocomplete: "off", autofocus: true, spellcheck: false });
  input.setAttribute("list", options.id);
  input.addEventListener("input", () => {
    const [, start, word] = input.value.match(/^(.*?)("[^"]*|[\p{L}\p{N}_.]*)$/u);
    const fitting = names.filter((x) => folded(x).includes(folded(word.replace('"', ""))) && x !== word);
    options.replaceChildren(...fitting.slice(0, 20).map((x) => make("option", { value: start + x })));
  });
  return [input, options];
}

const dialogs = {
  item() {
    const [[input, options], preview] = [formulaInput(), make("div", { ariaLive: "polite" })];
    const show = async (action, keys) => {
      preview.replaceChildren(make("p", { className: "quiet" }, "Working…"));
      preview.replaceChildren(...(await ask(action, keys).then(parsed, (error) => [faultOf(error)])));
    };
    const tryIt = () => input.reportValidity() && show("preview", { formulas: input.value, name: expert(), layer: input.form.layer?.value });
    input.addEventListener("keydown", (event) => {
      if (event.key !== "Enter") return;
      event.preventDefault();
      tryIt();
    });
    preview.addEventListener("click", ({ target }) => {
      if (!target.dataset.formula) return;
      input.value = target.dataset.formula;
      input.focus();
      tryIt();
    });
    const help = "Write A ++ B if B rises with A, A +- B if it falls, related A, B for any shape, or A ~> B if one event leads to another.";
    const content = [
      make("label", {}, "What do you know? ", input, options),
      make("p", { className: "quiet" }, help),
      ...layerInput("", () => preview.hasChildNodes() && input.value && tryIt()),
      make("div", { className: "actions" }, button("Try it on the data", tryIt), button("Suggest items", () => show("suggestions"))),
      preview,
    ];
    marking.dialog("Add knowledge", content, () => [], (form) => change("decide", form));
  },

  conclude(target) {
    const { line } = target.dataset;
    const content = [make("p", {}, target.closest("[data-follow-up]").querySelector("b").textContent), make("input", { type: "hidden", name: "formulas", value: `conclude ${line}` })];
    marking.dialog("Conclude the follow-up", content, () => [], (form) => change("decide", form));
  },

  retract(target) {
    const { lines, layer } = target.dataset;
    const content = [make("p", {}, target.closest("li").querySelector("p").textContent), ...layerInput(layer)];
    target.closest("dialog").close();
    marking.dialog("Retract", content, () => [], (form) => change("retract", { ...form, lines: JSON.parse(lines) }));
  },

  knowledge: () => serverDialog("Decisions", "knowledge"),

  publish: () => serverDialog("Publish", "withheld"),

  async summary() {
    const dialog = await serverDialog("Summary", "summary");
    const [input, preview] = [dialog.querySelector("textarea"), dialog.querySelector(".prose")];
    if (!input) return;
    const show = async () => {
      const text = input.value;
      const shown = await ask("try_summary", { text }).then(parsed, (error) => [faultOf(error)]);
      if (text !== input.value) return;
      preview.replaceChildren(...shown);
      for (const x of all("[id]", preview)) x.removeAttribute("id");
    };
    preview.onclick = (event) => event.preventDefault();
    let pause;
    input.oninput = () => {
      clearTimeout(pause);
      pause = setTimeout(show, 500);
    };
    dialog.oncancel = () => input.value === input.defaultValue || confirm("Leave without saving the summary?");
    dialog.querySelector(".close").onclick = () => dialog.oncancel() && dialog.close();
    dialog.onsubmit = (event) => {
      event.preventDefault();
      attempt(event.submitter, async () => {
        const done = await ask("save_summary", { text: input.value, before: input.dataset.before });
        dialog.close();
        await refresh();
        scrollTo(0, 0);
        notice.replaceChildren(done);
      });
    };
    input.focus();
    show();
  },

  async settings() {
    const dialog = await serverDialog("Settings", "settings");
    dialog.onsubmit = (event) => {
      event.preventDefault();
      const before = JSON.parse(event.target.dataset.settings);
      const after = structuredClone(before);
      const parts = (text, between) => text.split(between).map((x) => x.trim()).filter(Boolean);
      for (const { name, value } of all("[name]", dialog)) after[name] = Array.isArray(before[name]) ? parts(value, "\n") : value;
      for (const input of all("[data-key]", dialog).filter((x) => x.value !== x.defaultValue)) {
        const [{ key }, { column }] = [input.dataset, input.closest("tr").dataset];
        after.columns[column][key] = key === "missing" ? parts(input.value, ";") : input.value.trim();
      }
      attempt(event.submitter, async () => {
        const done = await ask("configure", { before, after });
        dialog.close();
        await refresh();
        notice.replaceChildren(done);
      });
    };
  },
};

addEventListener("click", ({ target }) => {
  const { open, action, lines, layer, publish } = target.dataset;
  if (open) dialogs[open](target);
  if (publish !== undefined) attempt(target, async () => target.closest("dialog > div").replaceChildren(...parsed(await ask("publish"))));
  if (!action) return;
  attempt(target, async () => {
    const show = await change(action, { lines: JSON.parse(lines), layer });
    target.closest("dialog")?.close();
    await show();
    notice.querySelector("button").focus();
  });
});

// Another tab, or an editor, may have changed the knowledge while this page was out of sight.
addEventListener("focus", async () => {
  try {
    if (!document.querySelector("dialog") && (await ask("version")) !== bar().dataset.version) await refresh();
  } catch (error) {
    notice.replaceChildren(faultOf(error));
  }
});
