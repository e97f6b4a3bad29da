// Holds the store and the last answer. It follows Oxigraph's own script, which defines Store.

const RESULTS = "application/sparql-results+json";
const MERGED = "urn:fourfold:merged";
const loaded = new Set();
let store, graphs, prefixes, answer;

async function unpack(base64, format) {
  const bytes = Uint8Array.fromBase64?.(base64) ?? Uint8Array.from(atob(base64), (x) => x.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream(format));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

// The named graphs double the time and memory, so they wait for a query that may need them.
async function load(named) {
  if (loaded.has(named)) return;
  for (const [i, [iri, packed]] of graphs.entries()) {
    postMessage({ progress: `Loading the reports: ${Math.floor((100 * i) / graphs.length)}%` });
    if (named && !iri) continue;
    const target = named ? { to_graph_name: namedNode(iri) } : {};
    store.load(await unpack(packed, "deflate"), { format: "text/turtle", no_transaction: true, lenient: true, ...target });
  }
  loaded.add(named);
}

function tabulate(result) {
  if (typeof result === "boolean") return { columns: ["answer"], rows: [[{ type: "literal", value: String(result) }]] };
  return { columns: result.head.vars, rows: result.results.bindings.map((row) => result.head.vars.map((x) => (Object.hasOwn(row, x) ? row[x] : null))) };
}

function plain(term) {
  const type = { NamedNode: "uri", BlankNode: "bnode" }[term.termType] ?? "literal";
  return { type, value: term.termType === "Quad" ? String(term) : term.value, datatype: term.datatype?.value };
}

// On a line of their own, so that an error's column is the reader's and its line one more.
function declared(query) {
  return `${Object.entries(prefixes).map(([name, iri]) => `PREFIX ${name}: <${iri}>`).join(" ")}\n${query}`;
}

function select(query, options = {}) {
  const result = JSON.parse(store.query(declared(query), { results_format: RESULTS, ...options }));
  return tabulate(result.boolean ?? result);
}

// The words, names, texts and braces of a query's prologue and of the rest, as in web/sparql/syntax.py.
const TOKEN = /"""(?:\\.|[^\\])*?"""|'{3}(?:\\.|[^\\])*?'{3}|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|<[^<>"{}|^`\s]*>|#[^\n\r]*|[?$][\p{L}\d_]+|[\p{L}\d_:](?:\\.|[\p{L}\d_:%-]|\.(?=[\p{L}\d_:]))*|[{}]/gsu;
const UPDATE = /^(insert|delete|drop|clear|load|create|add|move|copy|with)$/i;

function parts(query) {
  const tokens = (query.match(TOKEN) ?? []).filter((x) => !x.startsWith("#"));
  const start = tokens.findIndex((x) => /^(select|ask|construct|describe)$/i.test(x) || UPDATE.test(x));
  return start < 0 ? [[], []] : [tokens.slice(0, start), tokens.slice(start)];
}

function resolved(prologue, names) {
  const { rows } = select(`${prologue.join(" ")} SELECT DISTINCT ?x { VALUES ?x { ${names.join(" ")} } }`);
  return rows.map(([x]) => x.value);
}

// A misspelt term would give an empty answer, which looks like "nothing found".
function requireKnownTerms(prologue, body) {
  const sought = /^construct$/i.test(body[0]) && body[1] === "{" ? body.slice(body.indexOf("}")) : body;
  const names = sought.filter((x) => x.startsWith("ff:") || x.startsWith(`<${prefixes.ff}`));
  for (const iri of resolved(prologue, names).filter((x) => x.startsWith(prefixes.ff) && x !== prefixes.ff)) {
    if (!store.query(`ASK { { <${iri}> ?p ?o } UNION { ?s <${iri}> ?o } UNION { ?s ?p <${iri}> } }`)) {
      throw new Error(`There is no term ${iri.replace(prefixes.ff, "ff:")}. The ontology defines all that there are.`);
    }
  }
}

function evaluate(query) {
  const [prologue, body] = parts(query);
  if (UPDATE.test(body[0])) throw new Error("Reports cannot be updated.");
  // An empty store finds the mistakes of syntax, at the reader's own line and column.
  new Store().query(declared(query), { results_format: /^(construct|describe)$/i.test(body[0]) ? "text/turtle" : RESULTS });
  requireKnownTerms(prologue, body);
  // Oxigraph would repeat a triple for each FROM graph that has it, so several are merged first.
  const from = resolved(prologue, body.filter((x, i) => /^from$/i.test(body[i - 1]) && !/^named$/i.test(x)));
  const options = from.length > 1 ? { default_graph: namedNode(MERGED) } : {};
  try {
    if (from.length > 1) for (const iri of from) store.update(`ADD SILENT <${iri}> TO <${MERGED}>`);
    if (!/^(construct|describe)$/i.test(body[0])) return select(query, options);
    const rows = store.query(declared(query), options).map((x) => [x.subject, x.predicate, x.object].map(plain));
    return { columns: ["subject", "predicate", "object"], rows };
  } finally {
    if (from.length > 1) store.update(`DROP SILENT GRAPH <${MERGED}>`);
  }
}

function isNumber(term) {
  return /#(integer|decimal|double|float)$/.test(term?.datatype ?? "") && /^[-+]?[\d.]+(e[-+]?\d+)?$/i.test(term.value);
}

function text(term) {
  return term?.type === "triple" ? JSON.stringify(term.value) : term?.value ?? "";
}

// A question, and each of its present findings, have a place on their report's page.
function anchors(rows) {
  const iris = new Set(rows.flat().filter((x) => x?.type === "uri").map((x) => `<${x.value}>`));
  const found = select(`SELECT ?x (CONCAT("n", SUBSTR(SHA256(REPLACE(STR(?x), "#", "/")), 1, 12)) AS ?anchor) {
    VALUES ?x { ${[...iris].join(" ")} }
    FILTER (EXISTS { ?question ff:finding ?x } || EXISTS { ?x a ff:Question }) }`);
  return new Map(found.rows.map(([x, anchor]) => [x.value, anchor.value]));
}

// Text that a spreadsheet would run as a formula gets an apostrophe in front.
function field(term) {
  const safe = isNumber(term) ? term.value : text(term).replace(/^[=+\-@\t\r]/, "'$&");
  return /[",;\t\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

const orders = {
  async start(given) {
    ({ graphs, prefixes } = given);
    await __wbg_init({ module_or_path: await unpack(given.wasm, "gzip") });
    store = new Store();
  },
  async query(query) {
    answer = null;
    await load(false);
    if (/graph|from|\\u/i.test(query)) await load(true);
    postMessage({ progress: "Working…" });
    const start = performance.now();
    answer = evaluate(query);
    return { columns: answer.columns, count: answer.rows.length, seconds: (performance.now() - start) / 1000 };
  },
  rows([from, to]) {
    const rows = answer.rows.slice(from, to);
    const places = anchors(rows);
    const cell = (x) => ({ text: text(x), isIri: x?.type === "uri", isNumber: isNumber(x), isWhole: x?.datatype?.endsWith("#integer"), anchor: places.get(x?.value) });
    return rows.map((row) => row.map(cell));
  },
  csv() {
    const lines = answer.rows.map((row) => `${row.map(field).join(",")}\r\n`);
    return new Blob(["\ufeff", `${answer.columns.join(",")}\r\n`].concat(lines), { type: "text/csv;charset=utf-8" });
  },
};

let queue = Promise.resolve();
onmessage = ({ data: { id, order, given } }) => {
  queue = queue.then(() => orders[order](given)).then(
    (result) => postMessage({ id, result }),
    (error) => postMessage({ id, error: error.message, isFatal: error instanceof WebAssembly.RuntimeError || error instanceof RangeError }),
  );
};
