"use strict";
// The query page. Queries run in a worker, since only a worker can be stopped.

const ROWS_AT_ONCE = 100;
const $ = (id) => document.getElementById(id);
const settings = JSON.parse($("settings").textContent);
const forms = new Map();
let engine = null;
let clock = null;
let shown = { count: 0, rows: 0, query: "" };

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function say(text, isError = false) {
  $("status").textContent = text;
  $("status").className = isError ? "conflict" : "quiet";
}

const scripts = Promise.all(settings.scripts.map((src) => new Promise((resolve, reject) => {
  const onerror = () => reject(new Error(`The file ${src.split("?")[0]} is missing. It belongs beside this page.`));
  document.head.append(make("script", { src, onload: resolve, onerror }));
})));

class Engine {
  #waiting = new Map();
  #sent = 0;
  #isStopped = false;
  #worker;
  #started = this.#start();

  async #start() {
    await scripts;
    if (this.#isStopped) return new Promise(() => {});
    this.#worker = new Worker(URL.createObjectURL(new Blob([oxigraph.script, settings.worker], { type: "text/javascript" })));
    this.#worker.onmessage = ({ data }) => {
      if (this.#isStopped) return;
      if (data.progress) return say(data.progress);
      const { resolve, reject } = this.#waiting.get(data.id);
      "error" in data ? reject(Object.assign(new Error(data.error), data)) : resolve(data.result);
    };
    this.#worker.onerror = () => this.#waiting.forEach((x) => x.reject(new Error("This browser cannot run the query engine.")));
    return this.#post("start", { wasm: oxigraph.wasm, graphs, prefixes: settings.prefixes });
  }

  #post(order, given) {
    const id = this.#sent++;
    this.#worker.postMessage({ id, order, given });
    return new Promise((resolve, reject) => this.#waiting.set(id, { resolve, reject }));
  }

  // The promise of an engine that is stopped never settles.
  async send(order, given) {
    await this.#started;
    return this.#post(order, given);
  }

  stop() {
    this.#isStopped = true;
    this.#worker?.terminate();
  }
}

function setBusy(isBusy) {
  if (!isBusy && document.activeElement === $("stop")) $("run").focus();
  $("stop").disabled = !isBusy;
  const start = performance.now();
  clearInterval(clock);
  $("clock").textContent = "";
  if (isBusy) clock = setInterval(() => ($("clock").textContent = `${Math.round((performance.now() - start) / 1000)} s`), 1000);
}

function stop() {
  engine?.stop();
  engine = null;
  setBusy(false);
}

function explain(error, query) {
  if (error.isFatal) return "The query ran out of memory, or is nested too deeply. Narrow it.";
  const place = /at (\d+):(\d+)/.exec(error.message);
  if (/service/i.test(error.message) && !place) return "SERVICE is not followed: this page calls no other address.";
  if (!place) return error.message;
  const line = place[1] - 1;
  const quoted = (query.split("\n")[line - 1] ?? "").trim().slice(0, 200);
  if (error.message.includes("variable that is unbound")) return "SELECT has a variable that is neither in GROUP BY nor inside an aggregate such as COUNT. Add it to GROUP BY.";
  return `Line ${line}, at or before column ${place[2]}: this is not valid SPARQL, or a prefix is not declared.\n${quoted}`;
}

// With hasTitle, the first column is the same in every row, and is shown once as the caption.
async function run(query, hasTitle = false) {
  if (!$("stop").disabled) stop();
  const own = (engine ??= new Engine());
  $("sparql").value = shown.query = query;
  $("results").hidden = $("more").hidden = $("download").disabled = true;
  setBusy(true);
  say("Starting…");
  try {
    const { columns, count, seconds } = await own.send("query", query);
    const heads = columns.map((x) => make("th", { scope: "col" }, x.replaceAll("_", " ")));
    $("results").replaceChildren(make("table", {}, make("thead", {}, make("tr", {}, ...heads)), make("tbody")));
    shown = { count, rows: 0, query };
    await showMore();
    const table = $("results").firstChild;
    table.classList.toggle("titled", hasTitle);
    if (hasTitle && count) table.createCaption().textContent = table.rows[1].cells[0].textContent;
    say(`${count ? count.toLocaleString("en") : "No"} result${count === 1 ? "" : "s"}, in ${seconds.toFixed(2)} s.`);
    $("results").hidden = !count;
    $("download").disabled = false;
  } catch (error) {
    if (error.isFatal) stop();
    say(explain(error, query), true);
    $("editor").open = true;
  }
  setBusy(false);
}

async function showMore() {
  const table = $("results").firstChild;
  const from = shown.rows;
  shown.rows = Math.min(shown.count, from + Math.max(ROWS_AT_ONCE, Math.min(from, 10 * ROWS_AT_ONCE)));
  const rows = await engine.send("rows", [from, shown.rows]);
  for (const row of rows) {
    const cells = row.map(cell);
    row.forEach((x, i) => x.text && !x.isIri && x.text.length <= 30 && (cells[i].dataset.label = table.rows[0].cells[i].textContent));
    table.tBodies[0].append(make("tr", {}, ...cells));
  }
  rows[0]?.forEach((x, i) => table.rows[0].cells[i].classList.toggle("number", x.isNumber));
  $("more").hidden = shown.rows === shown.count;
  $("more").textContent = `Show more (${(shown.count - shown.rows).toLocaleString("en")} left)`;
}

// Links lead only into this site, whatever a report or a query says.
function cell({ text, isIri, isNumber, isWhole, anchor }) {
  if (isNumber) {
    const size = Math.abs(text);
    const short = isWhole ? text : size && size < 0.001 ? Number(text).toExponential(1) : Number(text).toFixed(3);
    return make("td", { className: "number", title: text }, short);
  }
  if (!isIri) return make("td", { className: text.length > 30 ? "long" : "" }, text);
  const link = (href, words) => make("td", {}, make("a", { href, title: text }, words));
  if (text.startsWith(settings.patterns)) return link(`#${new URLSearchParams({ pattern: text })}`, "at each site");
  const [report] = Object.keys(settings.folders).filter((x) => text === x || ["#", "/"].some((y) => text.startsWith(`${x}${y}question/`))).sort((x, y) => y.length - x.length);
  const page = `${encodeURIComponent(settings.folders[report])}/index.html`;
  if (report) return anchor ? link(`${page}#${anchor}`, "show in report") : link(page, settings.sites[report]);
  if (text === settings.global) return link("index.html", "all sites");
  const [prefix, iri] = Object.entries(settings.prefixes).find(([, x]) => text.startsWith(x)) ?? [];
  return make("td", { className: "iri long" }, prefix ? `${prefix}:${text.slice(iri.length)}` : text);
}

function control(name) {
  const blank = settings.blanks[name];
  const element = blank.choices
    ? make("select", {}, ...blank.choices.map(([value, words]) => new Option(words, value)))
    : make("input", typeof blank.default === "number" ? { type: "number", min: 1, max: 1e9 } : { type: "text", placeholder: "some words" });
  element.setAttribute("aria-label", blank.label);
  return Object.assign(element, { name, value: blank.default, required: true });
}

function term(element) {
  if (element.type === "number") return String(element.valueAsNumber);
  return settings.blanks[element.name].choices?.[element.selectedIndex][2] ?? JSON.stringify(element.value);
}

const fill = (text, value) => text.replace(/\{\{(\w+)\}\}/g, (_, name) => value(name));

// The address holds the question, so it can be shared, and the back button works.
function go(parameters) {
  const hash = `#${new URLSearchParams(parameters)}`;
  if (hash === location.hash) follow();
  else location.hash = hash;
}

function follow() {
  const given = new URLSearchParams(location.hash.slice(1));
  const isOwn = given.has("query") || given.has("pattern");
  const { form, question } = isOwn ? {} : forms.get(given.get("question") ?? settings.questions[0].name) ?? {};
  for (const x of forms.values()) x.form.classList.toggle("new", x.form === form);
  const { top } = $("asked").getBoundingClientRect();
  if (location.hash && (top < 0 || top > innerHeight / 2)) $("asked").scrollIntoView();
  if (given.has("query")) {
    $("asked").textContent = "Your own query";
    $("editor").open = true;
    return run(given.get("query"));
  }
  if (given.has("pattern")) {
    $("asked").textContent = "What does each site say of this pattern?";
    return run(fill(settings.evidence, () => `<${given.get("pattern").replace(/[<>\s]/g, "")}>`), true);
  }
  for (const element of form?.querySelectorAll("[name]") ?? []) element.value = given.get(element.name) ?? settings.blanks[element.name].default;
  if (!form?.checkValidity()) {
    if (!$("stop").disabled) stop();
    $("asked").textContent = "Answer";
    $("sparql").value = shown.query = "";
    $("results").hidden = $("more").hidden = $("download").disabled = true;
    return location.hash ? say("This link asks about something that these reports do not have.", true) : say("Choose a question.");
  }
  $("asked").textContent = fill(question.words, (x) => form.elements[x].selectedOptions?.[0].text ?? form.elements[x].value);
  return run(fill(question.sparql, (x) => term(form.elements[x])));
}

function runEdited() {
  if ($("sparql").value === shown.query && shown.query) follow();
  else go({ query: $("sparql").value });
}

for (const question of settings.questions) {
  const parts = question.words.split(/\{\{(\w+)\}\}/).map((x, i) => (i % 2 ? control(x) : x));
  const form = make("form", { className: "card", autocomplete: "off", id: `ask-${question.name}` }, make("p", {}, ...parts), make("button", {}, "Ask"));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    go([["question", question.name], ...new FormData(form)]);
  });
  forms.set(question.name, { form, question });
  $("questions").append(form);
}

$("run").addEventListener("click", runEdited);
$("sparql").addEventListener("keydown", (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && runEdited());
$("stop").addEventListener("click", () => {
  stop();
  say("Stopped.");
});
$("more").addEventListener("click", showMore);
$("download").addEventListener("click", async () => {
  const href = URL.createObjectURL(await engine.send("csv"));
  make("a", { href, download: "answer.csv" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
});
$("share").addEventListener("click", async () => {
  if ($("sparql").value !== shown.query) runEdited();
  try {
    await navigator.clipboard.writeText(location.href);
    $("share").textContent = "Copied";
    setTimeout(() => ($("share").textContent = "Copy link"), 2000);
  } catch {
    prompt("Copy this link:", location.href);
  }
});
addEventListener("hashchange", follow);
follow();
